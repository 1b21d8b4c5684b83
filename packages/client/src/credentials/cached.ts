import { abortable } from '@keelson/lifecycle';

export interface Expiring<T> {
  readonly value: T;
  /** Milliseconds since the epoch, or `Infinity`. */
  readonly expiresAt: number;
}

/** A value that is loaded on demand, one load at a time. A failed load is not remembered. */
export class Cached<T> {
  readonly #load: (refused: boolean) => Promise<Expiring<T>>;
  #current?: Expiring<T>;
  #loading?: Promise<Expiring<T>>;
  #refused = false;

  /** `refused` tells `load` that the last value was invalidated, and did not merely expire. */
  constructor(load: (refused: boolean) => Promise<Expiring<T>>) {
    this.#load = load;
  }

  /** What `get` would give without a load. */
  get fresh(): Expiring<T> | undefined {
    return this.#current && !this.#refused && Date.now() < this.#current.expiresAt ? this.#current : undefined;
  }

  /** `signal` ends this caller's wait. The load goes on for the others. */
  async get(signal: AbortSignal): Promise<Expiring<T>> {
    signal.throwIfAborted();
    const { fresh } = this;
    if (fresh) return fresh;
    this.#loading ??= this.#load(this.#refused)
      .then((loaded) => (this.#current = loaded))
      .catch((error: unknown) => {
        this.#current = undefined;
        throw error;
      })
      .finally(() => {
        this.#loading = undefined;
        this.#refused = false;
      });
    return abortable(this.#loading, signal);
  }

  /** Does nothing once `used` has been replaced, so a burst of refusals costs one load. */
  invalidate(used: Expiring<unknown>): void {
    if (used === this.#current) this.#refused = true;
  }
}

export function forever<T>(value: T): Expiring<T> {
  return { value, expiresAt: Infinity };
}
