import { spawn } from 'node:child_process';
import type { ChildProcess } from 'node:child_process';
import { onAbort } from '@keelson/lifecycle';
import type { ExecPlugin } from './profile.js';
import type { LoginSettings } from './proof.js';
import { describeSystemError } from './read-file.js';

const MAX_OUTPUT_BYTES = 2 ** 20;
/** A plugin may leave a browser or an agent behind that holds its output open. */
const DRAIN_MS = 500;
const HAS_PROCESS_GROUPS = process.platform !== 'win32';

/**
 * Gives a plugin's standard output. Its standard error is ours, as under kubectl, so that login prompts are seen and
 * nothing that it prints can enter an error. Messages complete the sentence "the plugin …".
 */
export function runCommand(plugin: ExecPlugin, { env, timeoutMs, closed }: LoginSettings): Promise<string> {
  return new Promise((resolve, reject) => {
    if (closed.aborted) throw new Error('was not started: the client is closed');
    const child = start(plugin, env);
    const chunks: Buffer[] = [];
    let size = 0;
    let timer = setTimeout(() => stop(`did not finish within ${timeoutMs} ms`), timeoutMs);
    const unlisten = onAbort(closed, () => stop('was ended: the client is closed'));

    function settle(problem?: string): void {
      clearTimeout(timer);
      unlisten();
      child.removeListener('exit', onExit);
      child.stdout?.destroy();
      if (problem) reject(new Error(problem));
      else resolve(Buffer.concat(chunks).toString());
    }

    function stop(problem: string): void {
      kill(child);
      settle(problem);
    }

    function onExit(code: number | null, signal: NodeJS.Signals | null): void {
      if (signal) return settle(`was ended by ${signal}`);
      if (code !== 0) return settle(`exited with code ${code}: its own message is on standard error`);
      clearTimeout(timer);
      // The immediate lets a stalled event loop read the pipe before giving up on it.
      timer = setTimeout(() => setImmediate(() => settle()), DRAIN_MS);
      child.once('close', () => settle());
    }

    child.once('exit', onExit);
    child.on('error', (error) => settle(cannotStart(plugin, error)));
    child.stdout?.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size > MAX_OUTPUT_BYTES) stop('printed more than 1 MiB');
      else chunks.push(chunk);
    });
  });
}

function start(plugin: ExecPlugin, env: NodeJS.ProcessEnv): ChildProcess {
  try {
    // A group of its own lets `kill` reach whatever a wrapper script started.
    return spawn(plugin.command, plugin.args, {
      env,
      stdio: ['ignore', 'pipe', 'inherit'],
      detached: HAS_PROCESS_GROUPS,
    });
  } catch (error) {
    // eslint-disable-next-line preserve-caught-error -- Node quotes the argument that it refuses.
    throw new Error(cannotStart(plugin, error));
  }
}

function cannotStart({ installHint }: ExecPlugin, error: unknown): string {
  const hint = installHint && (error as NodeJS.ErrnoException).code === 'ENOENT' ? `. ${installHint.trim()}` : '';
  return `could not be started: ${describeSystemError(error)}${hint}`;
}

function kill(child: ChildProcess): void {
  try {
    if (HAS_PROCESS_GROUPS && child.pid) process.kill(-child.pid, 'SIGKILL');
    else child.kill('SIGKILL');
  } catch {
    // It has ended already.
  }
}
