import type { Client } from '@keelson/client';
import { isSameCluster, type DeriveOptions } from '@keelson/client/internal';
import type { Clock } from '@keelson/lifecycle';

/**
 * - `stopped`: this replica ended it.
 * - `expired`: the Lease could not be renewed in time.
 * - `usurped`: the Lease names another holder or none, or there is another sign of a second leader.
 * - `deleted`: the Lease is gone.
 */
export type TermEndReason = 'stopped' | 'expired' | 'usurped' | 'deleted';

export interface Shard {
  readonly index: number;
  readonly count: number;
}

export interface ShardTerm extends Term {
  readonly shard: Shard;
}

const WHOLE: Shard = Object.freeze({ index: 0, count: 1 });

/** One unbroken stretch of leadership. */
export interface Term {
  /** Higher than that of every earlier term. It is the Lease's `leaseTransitions`. */
  readonly number: number;
  /** Aborts when this replica can no longer prove that it holds the Lease. A request already sent may still land. */
  readonly signal: AbortSignal;
  /** The keys that it is for. A leader without sharding has them all, as shard 0 of 1, and one in a group has none. */
  readonly shard?: Shard;
  /** Absent while it lasts. */
  readonly reason: TermEndReason | undefined;
  /** Checks the term's deadline as each write is sent, and is dead for good once the term has ended. */
  readonly client: Client;
  /** Another client under the same guard. The fence covers it only if it shares its connection with the elector's. */
  guard(client: Client): Client;
}

/** The reason of a term's signal, and what its client throws from then on. */
export class TermEndedError extends Error {
  override readonly name = 'TermEndedError';
  readonly reason: TermEndReason;

  constructor(number: number, reason: TermEndReason, detail: string, cause?: unknown) {
    super(`term ${number} has ended: ${detail}`, { cause });
    this.reason = reason;
  }
}

/** A term, with the means to extend and to end it. */
export class TermController {
  readonly term: Term;
  readonly #ended = new AbortController();
  readonly #clock: Clock;
  #deadline = Infinity;
  #cancelExpiry = () => {};
  /** Why the last renewal failed. */
  trouble: Error | undefined;

  constructor(
    number: number,
    client: Client,
    clock: Clock,
    writeHeaders?: DeriveOptions['writeHeaders'],
    shard: Shard | 'none' = WHOLE,
  ) {
    const { signal } = this.#ended;
    this.#clock = clock;
    this.term = {
      number,
      signal,
      shard: shard === 'none' ? undefined : shard,
      client: client.derive({ signal, guard: this.guard, writeHeaders }),
      guard: (other) =>
        other.derive({ signal, guard: this.guard, ...(isSameCluster(client, other) && { writeHeaders }) }),
      get reason() {
        return (signal.reason as TermEndedError | undefined)?.reason;
      },
    };
  }

  readonly guard = (): void => {
    // A process that was paused or blocked may get here before any timer has fired.
    this.checkDeadline();
    this.#ended.signal.throwIfAborted();
  };

  /** A term that is past its deadline stays ended, whatever good news comes late. */
  extend(deadline: number): void {
    this.checkDeadline();
    if (this.term.signal.aborted) return;
    this.#deadline = deadline;
    this.#cancelExpiry();
    this.#cancelExpiry = this.#clock.setTimer(deadline - this.#clock.now(), () => this.#expire());
  }

  checkDeadline(): void {
    if (this.#clock.now() >= this.#deadline) this.#expire();
  }

  end(reason: TermEndReason, detail: string, cause?: unknown): void {
    this.#cancelExpiry();
    if (!this.term.signal.aborted) this.#ended.abort(new TermEndedError(this.term.number, reason, detail, cause));
  }

  #expire(): void {
    const why = this.trouble ? ` (${this.trouble.message})` : '';
    this.end('expired', `the Lease could not be renewed in time${why}`, this.trouble);
  }
}
