import { execFile, type ExecFileException } from 'node:child_process';
import { promisify } from 'node:util';
import { onAbort } from '@keelson/lifecycle';
import type { ExecPlugin } from './profile.js';
import type { LoginSettings } from './proof.js';
import { describeSystemError } from './read-file.js';

const MAX_OUTPUT_BYTES = 2 ** 20;
/** A plugin may leave a browser or an agent behind that holds its output open. */
const DRAIN_MS = 500;

/**
 * Gives a plugin's standard output. Its standard error is passed on, as under kubectl, so that login prompts are seen.
 * Messages complete the sentence "the plugin …".
 */
export async function runCommand(plugin: ExecPlugin, { env, timeoutMs, closed }: LoginSettings): Promise<string> {
  try {
    closed.throwIfAborted();
    const running = promisify(execFile)(plugin.command, plugin.args, { env, maxBuffer: MAX_OUTPUT_BYTES });
    const { stdin, stdout, stderr } = running.child;
    const kill = () => running.child.kill('SIGKILL');
    const [timer, unlisten] = [setTimeout(kill, timeoutMs), onAbort(closed, kill)];
    stdin?.end();
    stderr?.on('data', (text: string) => process.stderr.write(text));
    // The immediate lets a stalled event loop read the pipes before they are closed.
    const closePipes = () => setImmediate(() => [stdout, stderr].forEach((pipe) => pipe?.destroy()));
    running.child.once('exit', () => (running.child.killed ? closePipes() : setTimeout(closePipes, DRAIN_MS).unref()));
    return (await running.finally(() => (clearTimeout(timer), unlisten()))).stdout;
  } catch (error) {
    // eslint-disable-next-line preserve-caught-error -- Node's error quotes the arguments and the output.
    throw new Error(
      closed.aborted ? 'was ended: the client is closed' : explain(error as ExecFileException, plugin, timeoutMs),
    );
  }
}

function explain(error: ExecFileException, { installHint }: ExecPlugin, timeoutMs: number): string {
  const { code, killed, signal } = error;
  if (code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER') return 'printed more than 1 MiB';
  if (killed) return `did not finish within ${timeoutMs} ms`;
  if (signal) return `was ended by ${signal}`;
  if (typeof code === 'number') return `exited with code ${code}: its own message is on standard error`;
  const hint = installHint && code === 'ENOENT' ? `. ${installHint.trim()}` : '';
  return `could not be started: ${describeSystemError(error)}${hint}`;
}
