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
}

/** As in the reference operator's image. Both Node contenders get them. */
const NODE_FLAGS = ['--max-semi-space-size=2'];

export interface NodeOptions {
  readonly nodeFlags?: string[];
  /** Where each of Keelson's processes leaves a CPU profile. */
  readonly profile?: string;
}

export function keelson(program: 'keelson' | 'queue', { nodeFlags = NODE_FLAGS, profile }: NodeOptions): Contender {
  const profiling = (label: string) =>
    profile ? ['--cpu-prof', `--cpu-prof-dir=${profile}`, `--cpu-prof-name=${label}.cpuprofile`] : [];
  const script = inApp(`dist/contenders/${program}/main.js`);
  return { id: 'keelson', command: (label) => [process.execPath, ...nodeFlags, ...profiling(label), script] };
}

export function clientNode({ nodeFlags = NODE_FLAGS }: NodeOptions): Contender {
  const script = inApp('dist/contenders/client-node/main.js');
  return { id: 'clientNode', command: () => [process.execPath, ...nodeFlags, script] };
}

/** Resolves with nothing when Go is not installed. A Go that cannot build the program is an error. */
export async function buildGoPeer(): Promise<(Contender & { versions: string }) | undefined> {
  const go = async (...args: string[]) => (await promisify(execFile)('go', args, { cwd: inApp('go') })).stdout.trim();
  const binary = join(CACHE_DIRECTORY, 'controller-runtime');
  try {
    await go('build', '-o', binary, '.');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw new Error(`cannot build the Go contender (--no-go leaves it out): ${(error as Error).message}`, {
      cause: error,
    });
  }
  const module = await go('list', '-m', '-f', '{{.Version}}', 'sigs.k8s.io/controller-runtime');
  const versions = `controller-runtime ${module} on ${await go('env', 'GOVERSION')}`;
  return { id: 'controllerRuntime', command: () => [binary], versions };
}
