import { defer } from './deferred.js';
import type { Setback } from './prerequisite.js';
import { abortable } from './signals.js';

/** The state behind a `Prerequisite`: its owner tells how it is getting on, and any number of others wait. */
export class Readiness {
  #outcome = defer<Error | undefined>();
  #settled = false;
  #latest: Setback | undefined;
  readonly #listeners = new Set<(setback: Setback) => void>();

  ready(): void {
    this.#latest = undefined;
    this.#settle(undefined);
  }

  setback(setback: Setback): void {
    this.#latest = setback;
    for (const listener of [...this.#listeners]) listener(setback);
  }

  giveUp(error: Error): void {
    this.reset();
    this.#settle(error);
  }

  /** Makes later callers wait again. Those who are waiting go on waiting. */
  reset(): void {
    if (this.#settled) this.#outcome = defer();
    this.#settled = false;
    this.#latest = undefined;
  }

  async whenReady(signal: AbortSignal, onSetback?: (setback: Setback) => void): Promise<void> {
    const listener = (setback: Setback) => onSetback?.(setback);
    const outcome = abortable(this.#outcome.promise, signal);
    this.#listeners.add(listener);
    if (this.#latest) listener(this.#latest);
    const error = await outcome.finally(() => this.#listeners.delete(listener));
    if (error) throw error;
  }

  #settle(error: Error | undefined): void {
    this.#settled = true;
    this.#outcome.resolve(error);
  }
}
