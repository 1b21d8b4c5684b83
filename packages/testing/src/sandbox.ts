import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, rm } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { join, resolve } from 'node:path';

/** Reads `+pid` and `-pid` lines. Its stdin closes however the owner dies, SIGKILL included. */
const WATCHDOG = `
const groups = new Set();
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});
require('node:readline').createInterface({ input: process.stdin })
  .on('line', (line) => groups[line[0] === '+' ? 'add' : 'delete'](Number(line.slice(1))))
  .on('close', () => {
    for (const pid of groups) try { process.kill(-pid, 'SIGKILL'); } catch {}
    require('node:fs').promises.rm(process.argv[1], { recursive: true, force: true, maxRetries: 10 });
  });
`;

/** A scratch folder and the processes that use it. Neither outlives `close()`, or this process. */
export interface Sandbox {
  readonly directory: string;
  spawn(command: string, args: string[], options: SpawnOptions): ChildProcess;
  /** Whether the processes keep this one alive, as they do at first. */
  keepAlive(isOn: boolean): void;
  close(): Promise<void>;
}

export async function openSandbox(parent: string, prefix: string): Promise<Sandbox> {
  const directory = join(resolve(parent), `${prefix}-${randomBytes(6).toString('hex')}`);
  // Detached, so that Ctrl-C reaches only the owner, which may still need its control plane in order to shut down.
  const watchdog = spawn(process.execPath, ['--input-type=commonjs', '-e', WATCHDOG, directory], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { ...process.env, NODE_OPTIONS: '' },
  });
  await once(watchdog, 'spawn');
  const watchdogExited = once(watchdog, 'exit');
  watchdog.stdin.on('error', () => {
    process.emitWarning(`the watchdog of ${directory} is gone: only stop() will clean up`);
  });

  const running = new Set<ChildProcess>();
  let closed: Promise<void> | undefined;

  function keepAlive(isOn: boolean): void {
    for (const handle of [watchdog, watchdog.stdin as Socket, ...running]) handle[isOn ? 'ref' : 'unref']();
  }

  async function close(): Promise<void> {
    keepAlive(true);
    await Promise.all([...running].map(killGroup));
    watchdog.stdin.end();
    await watchdogExited;
    // Repeats the watchdog's work, so that a failure is seen.
    await rm(directory, { recursive: true, force: true });
  }

  try {
    await mkdir(directory, { mode: 0o700 });
  } catch (cause) {
    watchdog.stdin.end();
    throw new Error(`cannot create a scratch folder in ${parent}`, { cause });
  }

  return {
    directory,
    spawn(command, args, options) {
      if (closed) throw new Error(`cannot run ${command}: already stopped`);
      const child = spawn(command, args, { ...options, detached: true });
      if (child.pid === undefined) return child;
      running.add(child);
      watchdog.stdin.write(`+${child.pid}\n`);
      child.once('exit', () => {
        running.delete(child);
        watchdog.stdin.write(`-${child.pid}\n`);
      });
      return child;
    },
    keepAlive,
    close: () => (closed ??= close()),
  };
}

async function killGroup(child: ChildProcess): Promise<void> {
  const exited = once(child, 'exit');
  try {
    process.kill(-child.pid!, 'SIGKILL');
  } catch {
    child.kill('SIGKILL'); // macOS refuses to signal a group whose leader has just died.
  }
  await exited;
}
