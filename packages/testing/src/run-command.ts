import { once } from 'node:events';
import { basename } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Sandbox } from './sandbox.js';

/** Runs a command to its end and resolves its stdout. A failure carries what the command said. */
export async function runCommand(
  sandbox: Sandbox,
  command: string,
  args: string[],
  { input, ...options }: { env: NodeJS.ProcessEnv; input?: string; signal?: AbortSignal },
): Promise<string> {
  const child = sandbox.spawn(command, args, options);
  // A command may exit without reading its input. Its exit code tells whether that matters.
  child.stdin!.on('error', () => {}).end(input);
  const [stdout, stderr] = await Promise.all([text(child.stdout!), text(child.stderr!), once(child, 'close')]);
  if (child.exitCode === 0) return stdout;
  const ending = child.signalCode ?? `exit code ${child.exitCode}`;
  throw new Error(`${[basename(command), ...args].join(' ')} ended with ${ending}: ${(stderr || stdout).trim()}`);
}
