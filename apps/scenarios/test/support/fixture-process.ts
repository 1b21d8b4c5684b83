import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

/** Runs a fixture of this folder against the built packages. */
export function spawnFixture({ expect, onTestFinished }, file, ...args) {
  const child = spawn(process.execPath, [fileURLToPath(new URL(file, import.meta.url)), ...args]);
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) child[stream].on('data', (chunk) => (output[stream] += chunk));
  onTestFinished(() => void child.kill('SIGKILL'));
  return {
    child,
    output,
    exited: once(child, 'close').then(([code, signal]) => signal ?? code),
    /** Resolves with the match. */
    async printed(pattern) {
      await expect.poll(() => output.stdout + output.stderr, { timeout: 60_000 }).toMatch(pattern);
      return (output.stdout + output.stderr).match(pattern);
    },
  };
}
