import { AlreadyExistsError, ConflictError, type Draft, type Lease } from '@keelson/client';
import { linkSignals, pause, type Clock } from '@keelson/lifecycle';
import { toError } from '@keelson/lifecycle/internal';
import type { LeaseView } from './lease-view.js';
import { acquired, hintOf, holderOf } from './record.js';
import type { Timings } from './timings.js';

export interface Candidate {
  readonly identity: string;
  readonly timings: Timings;
  readonly clock: Clock;
  /** Called with each failure, and with nothing while all is well. */
  onProgress(error?: Error): void;
  /** The number to bid with, which is at least `next`. Throws if this replica must not lead now. */
  qualify(next: number): Promise<number>;
  /** Called before a write that could leave the Lease in this replica's name. */
  onBid(bid: Draft<Lease>): void;
}

export interface Win {
  readonly lease: Lease;
  /** When the winning write was sent, which is the earliest that anyone can have seen it. */
  readonly sentAt: number;
  readonly hint: unknown;
}

/** Waits until the Lease is free, and takes it. Rejects only on abort. */
export async function acquire(view: LeaseView, candidate: Candidate, signal: AbortSignal): Promise<Win> {
  const { identity, timings, clock } = candidate;
  const pollDelay = () => timings.retryPeriodMs * (1 + Math.random() / 5);
  let mustRead = true;
  let lostRaces = 0;
  for (;;) {
    signal.throwIfAborted();
    try {
      if (mustRead) await view.read(signal);
      const { lease } = view;
      // Its own name there is a term that has ended, or a bid whose reply was lost.
      const waitMs = holderOf(lease) === identity ? 0 : view.expiresAt - clock.now();
      if (waitMs > 0) {
        candidate.onProgress();
        lostRaces = 0;
        const polling = !view.watching;
        const changed = linkSignals(signal);
        view.onChange = () => (view.lease === lease && polling === !view.watching ? undefined : changed.abort());
        await pause(polling ? Math.min(waitMs, pollDelay()) : waitMs, changed.signal, clock);
        mustRead = polling && view.lease === lease;
        changed.unlink();
        continue;
      }
      const number = await candidate.qualify(view.highestTerm + 1);
      if (view.lease !== lease) continue;
      const bid = acquired(lease, view.key, identity, number, timings.leaseDurationMs);
      const sentAt = clock.now();
      candidate.onBid(bid);
      return { lease: await view.write(bid, signal), sentAt, hint: hintOf(lease) };
    } catch (thrown) {
      signal.throwIfAborted();
      mustRead = true;
      if ((thrown instanceof ConflictError || thrown instanceof AlreadyExistsError) && ++lostRaces < 3) continue;
      candidate.onProgress(toError(thrown));
      await pause(pollDelay(), signal, clock);
    }
  }
}
