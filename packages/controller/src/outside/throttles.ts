import type { Informer } from '@keelson/cache';
import type { Frozen, KubeObject } from '@keelson/client';
import { formatKey } from '@keelson/client/internal';
import type { Clock } from '@keelson/lifecycle';
import { refusePromise } from '@keelson/lifecycle/internal';
import type { ControllerOptions } from '../options.js';
import { RetryAfterError, retryAfterOf } from '../result.js';

/** What one pass sees of the throttles. */
export interface Throttle {
  /** Throws while a `RetryAfterError` is being waited out. */
  check(): void;
  /** Begins the wait, if this is a `RetryAfterError`. */
  heed(thrown: unknown): void;
}

/** Until when each group of objects waits out a `RetryAfterError`. Without `throttleBy`, each object is a group. */
export class Throttles {
  readonly #until = new Map<string, number>();
  readonly #options: Pick<ControllerOptions<KubeObject>, 'throttleBy'>;
  readonly #informer: Pick<Informer, 'whyInvalid'>;
  readonly #clock: Clock;

  constructor(options: ControllerOptions<KubeObject>, informer: Pick<Informer, 'whyInvalid'>, clock: Clock) {
    this.#options = options;
    this.#informer = informer;
    this.#clock = clock;
  }

  get isEmpty(): boolean {
    return this.#until.size === 0;
  }

  remainingMs(object: Frozen<KubeObject>): number {
    try {
      return this.#remainingMs(this.#groupOf(object));
    } catch {
      // Its pass runs, and fails with this error.
      return 0;
    }
  }

  of(object: Frozen<KubeObject>): Throttle {
    const group = this.#groupOf(object);
    return {
      check: () => {
        const afterMs = this.#remainingMs(group);
        if (afterMs > 0) throw new RetryAfterError('the service has asked for a pause', { afterMs });
      },
      heed: (thrown) => {
        const afterMs = retryAfterOf(thrown)?.afterMs ?? 0;
        if (afterMs > this.#remainingMs(group)) this.#until.set(group, this.#clock.now() + afterMs);
      },
    };
  }

  sweep(): void {
    for (const group of this.#until.keys()) if (this.#remainingMs(group) === 0) this.#until.delete(group);
  }

  #remainingMs(group: string): number {
    const until = this.#until.get(group);
    return until === undefined ? 0 : Math.max(0, until - this.#clock.now());
  }

  #groupOf(object: Frozen<KubeObject>): string {
    let value: unknown;
    try {
      value = refusePromise('throttleBy', this.#options.throttleBy?.(object));
    } catch (error) {
      // An invalid object is still owed its clean-up.
      if (!this.#informer.whyInvalid(object)) throw error;
    }
    if (value === undefined) return formatKey(object.metadata);
    if (typeof value !== 'string')
      throw new TypeError(`throttleBy must return a string or nothing, got ${typeof value}`);
    return `/${value}`;
  }
}
