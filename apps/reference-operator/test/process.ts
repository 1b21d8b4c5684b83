import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

export const inProject = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

/** Runs the built operator. `ended` resolves with its exit code and all that it printed. */
export function launch(args, { command = [inProject('dist/main.js')], ...options } = {}) {
  const child = spawn(process.execPath, [...command, ...args], { stdio: ['ignore', 'pipe', 'pipe'], ...options });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) child[stream].on('data', (chunk) => (output[stream] += chunk));
  const ended = once(child, 'close').then(([code]) => ({ code, ...output }));
  const stop = () => {
    child.kill('SIGTERM');
    return ended;
  };
  return { child, output, ended, stop, [Symbol.asyncDispose]: stop };
}
