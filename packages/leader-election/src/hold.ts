import { ConflictError, type Lease } from '@keelson/client';
import { pause, type Clock } from '@keelson/lifecycle';
import { toError } from '@keelson/lifecycle/internal';
import type { Win } from './acquire.js';
import type { LeaseView } from './lease-view.js';
import { holderOf, renewed, transitionsOf } from './record.js';
import type { TermController } from './term.js';
import type { Timings } from './timings.js';

export interface Holding {
  readonly view: LeaseView;
  readonly win: Win;
  readonly controller: TermController;
  readonly timings: Timings;
  readonly clock: Clock;
}

/** Renews until the signal aborts or the Lease is lost. It goes on after a term was stopped, up to its release. */
export async function keepRenewing(holding: Holding, signal: AbortSignal, onProgress: () => void): Promise<void> {
  const { view, win, controller, timings, clock } = holding;
  const { retryPeriodMs, renewDeadlineMs } = timings;
  const lost = () => !isStillOurs(view.lease, win.lease) || controller.term.reason === 'expired';
  view.onChange = () => {
    const holder = holderOf(view.lease);
    if (view.lease?.metadata.uid !== win.lease.metadata.uid) controller.end('deleted', 'the Lease was deleted');
    else if (!isStillOurs(view.lease, win.lease)) {
      controller.end('usurped', holder ? `the Lease went to "${holder}"` : 'someone else freed the Lease');
    }
  };
  controller.extend(win.sentAt + renewDeadlineMs);
  view.onChange();

  let dueAt = win.sentAt + retryPeriodMs;
  for (let failures = 0; ;) {
    await pause(dueAt - clock.now(), signal, clock);
    try {
      // A renewal whose reply was lost may have landed, and changed the version.
      if (failures > 0) await view.read(signal);
      controller.checkDeadline();
      if (signal.aborted || lost()) return;
      const sentAt = clock.now();
      await view.write(renewed(view.lease!), signal);
      controller.extend(sentAt + renewDeadlineMs);
      controller.trouble = undefined;
      failures = 0;
      dueAt = sentAt + retryPeriodMs;
    } catch (thrown) {
      if (signal.aborted || lost()) return;
      if (failures++ > 0 || !(thrown instanceof ConflictError)) controller.trouble = toError(thrown);
      dueAt = clock.now() + (failures > 1 ? retryPeriodMs / 4 : 0);
    }
    onProgress();
  }
}

function isStillOurs(lease: Lease | undefined, won: Lease): boolean {
  return (
    lease?.metadata.uid === won.metadata.uid &&
    holderOf(lease) === holderOf(won) &&
    transitionsOf(lease) === transitionsOf(won)
  );
}
