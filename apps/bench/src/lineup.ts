import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { CACHE_DIRECTORY, inApp } from './paths.js';

export const NAMES = { keelson: 'Keelson', controllerRuntime: 'controller-runtime', clientNode: 'client-node' };

export type ContenderId = keyof typeof NAMES;

export interface Contender {
  readonly id: ContenderId;
  /** The job is appended as the last argument. `label` tells one of its processes from another. */
  command(label: string): string[];
  readonly env?: NodeJS.ProcessEnv;
}

/** With its runtime's documented way to trade CPU for memory. Node's is the flag in Keelson's generated images. */
export function tunedForMemory(contender: Contender): Contender {
  const isGo = contender.id === 'controllerRuntime';
  return { ...contender, env: isGo ? { GOGC: '25' } : { NODE_OPTIONS: '--max-semi-space-size=2' } };
}

export interface NodeOptions {
  readonly nodeFlags?: string[];
  /** Where each of Keelson's processes leaves a CPU profile. */
  readonly profile?: string;
}

export function keelson(program: 'keelson' | 'queue', { nodeFlags = [], profile }: NodeOptions): Contender {
  const profiling = (label: string) =>
    profile ? ['--cpu-prof', `--cpu-prof-dir=${profile}`, `--cpu-prof-name=${label}.cpuprofile`] : [];
  const script = inApp(`dist/contenders/${program}/main.js`);
  return { id: 'keelson', command: (label) => [process.execPath, ...nodeFlags, ...profiling(label), script] };
}

export function clientNode({ nodeFlags = [] }: NodeOptions): Contender {
  const script = inApp('dist/contenders/client-node/main.js');
  return { id: 'clientNode', command: () => [process.execPath, ...nodeFlags, script] };
}

/** Resolves with nothing when Go is not installed. A Go that cannot build the programs is an error. */
export async function buildGoPrograms(): Promise<{ peer: Contender; versions: string; etcd: string } | undefined> {
  const go = async (folder: string, ...args: string[]) =>
    (await promisify(execFile)('go', args, { cwd: inApp(folder) })).stdout.trim();
  const [peer, etcd] = [join(CACHE_DIRECTORY, 'controller-runtime'), join(CACHE_DIRECTORY, 'etcd')];
  try {
    await go('go', 'build', '-o', peer, '.');
    await go('etcd', 'build', '-o', etcd, '.');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw new Error(`cannot build the Go programs (--no-go leaves them out): ${(error as Error).message}`, {
      cause: error,
    });
  }
  const module = await go('go', 'list', '-m', '-f', '{{.Version}}', 'sigs.k8s.io/controller-runtime');
  const versions = `controller-runtime ${module} on ${await go('go', 'env', 'GOVERSION')}`;
  return { peer: { id: 'controllerRuntime', command: () => [peer] }, versions, etcd };
}
