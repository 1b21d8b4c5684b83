import { backoffDelay, type Clock } from '@keelson/lifecycle';
import type { Backoff } from '@keelson/lifecycle/internal';
import { earliest, type Priority } from './queue.js';

/** Of all keys together, as in client-go: ten a second, after a burst of 100. */
const INTERVAL_MS = 100;
const BURST = 100;
/** The first retries belong to the change that they follow. Later ones are timers, which must delay no other change. */
const URGENT_ROUNDS = 3;

interface Retry {
  /** How many retries of this key have been due. Passes that changes cause do not use up the back-off. */
  readonly round: number;
  /** When its back-off ends. The shared rate can make it later. */
  readonly dueAt: number;
  /** Absent once the retry has been queued. */
  cancel?: () => void;
}

/** Puts failed keys back in the queue, each with a back-off of its own, and all within one rate. */
export class Retries {
  readonly #byKey = new Map<string, Retry>();
  /** Keys whose back-off is over, in that order. */
  readonly #due = new Set<string>();
  readonly #clock: Clock;
  readonly #backoff: Backoff;
  readonly #enqueue: (key: string, priority: Priority) => void;
  /** When the whole burst is available again. */
  #refilledAt = -Infinity;
  #cancelRelease: (() => void) | undefined;

  constructor(
    clock: Clock,
    enqueue: (key: string, priority: Priority) => void,
    { initialMs = 5, maxMs = Math.max(initialMs, 1_000_000) }: Partial<Backoff> = {},
  ) {
    this.#backoff = { initialMs: Math.min(initialMs, maxMs), maxMs };
    this.#clock = clock;
    this.#enqueue = enqueue;
  }

  schedule(key: string, atLeastMs = 0): void {
    const last = this.#byKey.get(key);
    const round = (last?.round ?? 0) + (last?.cancel ? 0 : 1);
    const delayMs = Math.max(atLeastMs, backoffDelay(this.#backoff, round));
    const cancel = this.#clock.setTimer(delayMs, () => {
      this.#due.add(key);
      this.#release();
    });
    this.#byKey.set(key, { round, dueAt: this.#clock.now() + delayMs, cancel });
  }

  /** Of one key, or the first of all. Infinity if there is none. */
  dueAt(key?: string): number {
    return earliest(this.#byKey, key);
  }

  /** A pass has begun, and will decide when the next is due. */
  suspend(key: string): void {
    this.#byKey.get(key)?.cancel?.();
    this.#due.delete(key);
  }

  /** No retry is needed. One that succeeded does not count against the rate, so that recovery from an outage is quick. */
  forget(key: string, { succeeded }: { readonly succeeded: boolean }): void {
    const last = this.#byKey.get(key);
    this.#byKey.delete(key);
    if (!last || last.cancel || !succeeded) return;
    this.#refilledAt -= INTERVAL_MS;
    this.#release();
  }

  clear(): void {
    for (const key of this.#byKey.keys()) this.suspend(key);
    this.#byKey.clear();
    this.#cancelRelease?.();
  }

  #release(): void {
    this.#cancelRelease?.();
    for (const key of this.#due) {
      const now = this.#clock.now();
      const waitMs = this.#refilledAt - now - (BURST - 1) * INTERVAL_MS;
      if (waitMs > 0) return void (this.#cancelRelease = this.#clock.setTimer(waitMs, () => this.#release()));
      this.#refilledAt = Math.max(this.#refilledAt, now) + INTERVAL_MS;
      this.#due.delete(key);
      const retry = this.#byKey.get(key)!;
      retry.cancel = undefined;
      this.#enqueue(key, retry.round > URGENT_ROUNDS ? 'background' : 'changed');
    }
  }
}
