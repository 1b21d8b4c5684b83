import { execFile } from 'node:child_process';
import { createRequire } from 'node:module';
import { arch, availableParallelism, cpus, totalmem, type } from 'node:os';
import { promisify } from 'node:util';
import { findBinaries } from '@keelson/testing';

/** The hardware and versions that a set of figures belongs to, as a Markdown list. */
export async function describeSetup(run: {
  serverVersion: string;
  streaming: boolean;
  go: string;
  runs: number;
  seconds: number;
  args: string[];
}) {
  const versionOf = (name: string) =>
    (createRequire(import.meta.url)(`${name}/package.json`) as { version: string }).version;
  const { stdout } = await promisify(execFile)((await findBinaries()).etcd, ['--version']);
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  const lists = run.streaming ? 'Lists were streamed.' : 'No list was streamed: this etcd is too old for that.';
  return [
    `- Command: \`${['npm run bench', ...(run.args.length > 0 ? ['--', ...run.args] : [])].join(' ')}\`, on ${new Date().toISOString().slice(0, 10)}. Runs: ${run.runs}. It took ${Math.round(run.seconds)} s.`,
    `- Hardware: ${availableParallelism()} cores of ${cpus()[0]?.model.trim()}, ${memory}, ${type()} on ${arch()}.`,
    `- Node ${process.version}, with Keelson ${versionOf('@keelson/manager')} and client-node ${versionOf('@kubernetes/client-node')}; ${run.go}.`,
    `- Server: kube-apiserver ${run.serverVersion} and etcd ${/\d+\.\d+\.\d+/.exec(stdout)?.[0]}, on the same cores. ${lists}`,
  ].join('\n');
}
