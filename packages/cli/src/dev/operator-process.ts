import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { devNull } from 'node:os';
import { abortable } from '@keelson/lifecycle';
import type { Command, Report } from './protocol.js';

/** A reconcile that is stuck must not hold up a save. */
const STOP_GRACE_MS = 3_000;

/** One life of the operator. */
export class OperatorProcess {
  readonly exited: Promise<unknown>;
  readonly #child: ChildProcess;

  constructor() {
    // No code of the user's can find their own cluster. And detached, so that Ctrl-C reaches it only once, from here.
    const env = { ...process.env, KUBECONFIG: devNull, KUBERNETES_SERVICE_HOST: undefined };
    this.#child = fork(new URL('dev-operator.js', import.meta.url), { env, detached: true });
    this.exited = once(this.#child, 'close');
  }

  async ask(command: Command, signal: AbortSignal): Promise<Exclude<Report, { error: string }>> {
    const answer = once(this.#child, 'message') as Promise<[Report]>;
    // If it has gone, `exited` says so.
    this.#child.send(command, () => {});
    const [report] = await abortable(
      Promise.race([answer, this.exited.then(() => [{ error: 'the operator has exited' }])]),
      signal,
    );
    if ('error' in report) throw new Error(report.error);
    return report;
  }

  /** Calls back if the operator stops by itself, with its error if it gave one. */
  onEnd(listener: (error: string | undefined) => void): void {
    let error: string | undefined;
    this.#child.on('message', (report: Report) => (error ??= 'error' in report ? report.error : undefined));
    void this.exited.then(() => this.#child.killed || listener(error));
  }

  async stop(): Promise<void> {
    const limit = setTimeout(() => this.#child.kill('SIGKILL'), STOP_GRACE_MS);
    this.#child.kill('SIGTERM');
    await this.exited;
    clearTimeout(limit);
  }
}
