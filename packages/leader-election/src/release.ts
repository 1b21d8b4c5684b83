import { AlreadyExistsError, ConflictError, ConnectionError, type Draft, type Lease } from '@keelson/client';
import type { Logger } from '@keelson/lifecycle';
import type { LeaseView } from './lease-view.js';
import { holderOf, released, withHint } from './record.js';

const MAX_TRIES = 4;

export interface Release {
  readonly identity: string;
  readonly log: Logger;
  readonly hint?: unknown;
  /** One that got no answer, so that it may have landed or may still land. */
  readonly bid?: Draft<Lease>;
}

/** Frees the Lease if it is in this replica's name, and leaves it alone otherwise. It never rejects. */
export async function release(view: LeaseView, options: Release, signal: AbortSignal): Promise<void> {
  const { identity, log, hint, bid } = options;
  for (let tries = 1; ; tries++) {
    try {
      if (bid || tries > 1) await view.read(signal);
      if (bid && view.lease?.metadata.resourceVersion === bid.metadata?.resourceVersion) {
        // The bid is conditional on the Lease as it still is, so any write makes it void.
        return void (await view.write(released(view.lease ?? bid), signal));
      }
      if (!view.lease || holderOf(view.lease) !== identity) return;
      let lease = released(view.lease);
      try {
        if (hint !== undefined) lease = withHint(lease, hint);
      } catch (err) {
        log.warn({ err }, 'releasing the Lease without its hint');
      }
      return void (await view.write(lease, signal));
    } catch (err) {
      if (tries < MAX_TRIES && isWorthRetrying(err)) continue;
      if (!signal.aborted) log.warn({ err }, 'could not release the Lease, so the next leader waits until it runs out');
      return;
    }
  }
}

/** Not after a timeout: a stop is waiting, and the Lease runs out by itself. */
function isWorthRetrying(error: unknown): boolean {
  return (
    error instanceof ConflictError ||
    error instanceof AlreadyExistsError ||
    (error instanceof ConnectionError && error.reason !== 'Timeout')
  );
}
