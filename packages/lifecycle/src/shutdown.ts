import { defer } from './deferred.js';
import type { Clock } from './clock.js';
import { abortError } from './errors.js';
import type { Scope } from './scope.js';
import { onAbort } from './signals.js';
import { toError } from './thrown.js';

/** The default. It ends before the 30 s that the kubelet gives a pod. */
export const SHUTDOWN_GRACE_MS = 25_000;

/** What a service's `stop` is given. Its `signal` aborts at the very end of the grace period. */
export interface StopScope extends Scope {
  /**
   * Waits for one step of the stop for as long as the grace period allows. It never rejects, so that the steps after it
   * run too: a step that fails or overruns makes `stop()` reject in the end.
   */
  finish(name: string, step: Promise<unknown>): Promise<void>;
}

/** One grace period, split into the drain and a short reserve in which to close what is left. */
export class ShutdownBudget {
  readonly #overrun = new AbortController();
  readonly #deadline = new AbortController();
  readonly #busy = new Set<() => string>();
  readonly #steps = new Set<{ readonly name: string }>();
  /** By their source, so that each is named once, as it was when first caught. */
  readonly #culprits = new Map<unknown, string>();
  readonly #graceMs: number;
  readonly #reserveMs: number;
  readonly #clock: Clock;
  #cancelTimer = () => {};

  constructor(graceMs: number, clock: Clock) {
    this.#graceMs = graceMs;
    this.#reserveMs = Math.min(1_000, graceMs / 5);
    this.#clock = clock;
  }

  get overrun(): AbortSignal {
    return this.#overrun.signal;
  }

  get unsettled(): string[] {
    return [...new Set(this.#culprits.values())];
  }

  busy(describe: () => string): () => void {
    this.#busy.add(describe);
    return () => void this.#busy.delete(describe);
  }

  begin(): void {
    this.#cancelTimer = this.#clock.setTimer(this.#graceMs - this.#reserveMs, () => this.endDrain());
  }

  endDrain(): void {
    if (this.overrun.aborted) return;
    this.#cancelTimer();
    this.#cancelTimer = this.#clock.setTimer(this.#reserveMs, () =>
      this.#deadline.abort(abortError('the grace period is over')),
    );
    // Names are taken first: the abort may well make their owners return.
    for (const { name } of this.#steps) this.#blame(name);
    this.#overrun.abort(abortError('the drain ran out of time'));
  }

  end(): void {
    this.#cancelTimer();
    this.#overrun.abort(abortError('the service has stopped'));
    this.#deadline.abort(abortError('the service has stopped'));
  }

  scope(base: Scope): StopScope {
    const finish = async (name: string, step: Promise<unknown>) => {
      const waiting = { name };
      const ended = defer<boolean>();
      step.then(
        () => ended.resolve(true),
        (thrown) => {
          base.report({ component: name, error: toError(thrown), action: 'fail' });
          ended.resolve(true);
        },
      );
      // Past the drain, no one step may use up the reserve that the later ones need.
      let cancelAllowance = () => {};
      const giveUp = () => ended.resolve(false);
      const undos = [
        onAbort(this.overrun, () => (cancelAllowance = this.#clock.setTimer(this.#reserveMs / 3, giveUp))),
        onAbort(this.#deadline.signal, giveUp),
      ];
      this.#steps.add(waiting);
      if (!(await ended.promise)) this.#blame(name);
      this.#steps.delete(waiting);
      cancelAllowance();
      undos.forEach((undo) => undo());
    };
    return { ...base, signal: this.#deadline.signal, finish };
  }

  /** Waits for the whole stop sequence, though only until the deadline. */
  async bound(name: string, sequence: Promise<void>): Promise<void> {
    const late = defer<boolean>();
    let cancel = () => {};
    // One more turn, in which a sequence that waits only through `finish` runs to its end.
    const unlisten = onAbort(this.#deadline.signal, () => (cancel = this.#clock.setTimer(0, () => late.resolve(true))));
    if (await Promise.race([sequence, late.promise])) this.#blame(name);
    unlisten();
    cancel();
  }

  /** A step is named only if nothing else is: after an overrun, it may simply have had no time. */
  #blame(step: string): void {
    for (const describe of this.#busy) if (!this.#culprits.has(describe)) this.#culprits.set(describe, describe());
    if (this.#culprits.size === 0) this.#culprits.set(step, step);
  }
}
