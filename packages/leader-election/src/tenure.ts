import type { Client } from '@keelson/client';
import {
  linkSignals,
  onAbort,
  pause,
  type ComponentReporter,
  type LinkedSignal,
  type Telemetry,
} from '@keelson/lifecycle';
import type { Win } from './acquire.js';
import type { ReleaseOptions, Tenure } from './elector.js';
import { awaitFence, probeFence, type Fence } from './fence.js';
import { keepRenewing } from './hold.js';
import type { LeaseView } from './lease-view.js';
import { holderOf, transitionsOf } from './record.js';
import { release } from './release.js';
import type { Standing } from './standing.js';
import { Mandate } from './term.js';
import type { Timings } from './timings.js';

/** What a campaign passes on to the tenure that it has won. */
export interface Campaign {
  /** The one from which the term's is derived. */
  readonly client: Client;
  readonly leaseClient: Client;
  readonly view: LeaseView;
  readonly fence: Fence | undefined;
  readonly timings: Timings;
  readonly telemetry: Telemetry;
  readonly reporter: ComponentReporter;
  readonly standing: Standing;
  /** Aborting it closes the Lease's connections, and lets the elector campaign again. */
  readonly over: LinkedSignal;
  onRelease(standAside: boolean): void;
}

/** Begins a term, and renews the Lease until it is lost, released or abandoned. `signal` can abort only the beginning. */
export async function beginTenure(campaign: Campaign, win: Win, signal: AbortSignal): Promise<Tenure> {
  const { view, fence, timings, reporter, over } = campaign;
  const { clock, log } = campaign.telemetry;
  const number = transitionsOf(win.lease);
  const mandate = new Mandate(number, campaign.client, clock, fence?.(number));
  const { term, guard } = mandate;
  const renewing = linkSignals(over.signal);
  let fenceFault: Error | undefined;
  const show = () => {
    const error = mandate.trouble ?? fenceFault;
    if (!renewing.signal.aborted) reporter.set(error ? { state: 'degraded', error } : { state: 'running' });
  };
  const renewal = keepRenewing({ view, win, mandate, timings, clock }, renewing.signal, show);
  onAbort(term.signal, () => {
    if (term.reason === 'stopped') return;
    renewing.abort();
    reporter.set({ state: 'retrying', error: term.signal.reason as Error });
  });

  const end = () => mandate.end('stopped', 'this replica stopped leading');
  const abandon = () => {
    end();
    over.abort();
  };
  const handOver = async ({ hint, standAside = false }: ReleaseOptions) => {
    end();
    renewing.abort();
    await renewal;
    if (over.signal.aborted) return;
    campaign.onRelease(standAside);
    if (term.reason === 'stopped') await release(view, { identity: holderOf(win.lease), hint, log }, over.signal);
    over.abort();
  };
  let releasing: Promise<void> | undefined;
  const releaseOnce = (given: ReleaseOptions = {}) => (releasing ??= handOver(given));

  /** The policy may be installed after the operator, and the status should not go on saying that it is missing. */
  const keepProbing = async (previousTerm: Client) => {
    while (fenceFault && !term.signal.aborted) {
      await pause(timings.retryPeriodMs, term.signal, clock);
      const fault = await probeFence(previousTerm, view, term.signal);
      if (!term.signal.aborted) fenceFault = fault;
      show();
    }
  };
  if (fence) {
    const previousTerm = campaign.leaseClient.derive({ writeHeaders: fence(number - 1) });
    const waiting = linkSignals(signal, term.signal);
    fenceFault = await awaitFence(previousTerm, view, waiting.signal, clock).finally(waiting.unlink);
    if (signal.aborted) await releaseOnce();
    signal.throwIfAborted();
    void keepProbing(previousTerm);
  }

  show();
  campaign.standing.lead(term);
  const { hint } = win;
  return {
    term,
    guard,
    wonAt: clock.now(),
    hint,
    end,
    abandon,
    release: releaseOnce,
    [Symbol.asyncDispose]: releaseOnce,
  };
}
