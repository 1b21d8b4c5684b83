import type { Client } from '@keelson/client';
import { backoffDelay, linkSignals, onAbort, pause, type LinkedSignal, type Telemetry } from '@keelson/lifecycle';
import type { ComponentReporter } from '@keelson/lifecycle/internal';
import type { Win } from './acquire.js';
import type { ReleaseOptions, Tenure } from './elector.js';
import { PERIODS_BETWEEN_INSPECTIONS, type Fence, type FenceState } from './fence.js';
import { keepRenewing } from './hold.js';
import type { LeaseView } from './lease-view.js';
import type { Namesakes } from './namesakes.js';
import { holderOf, transitionsOf } from './record.js';
import { release } from './release.js';
import type { LeadershipReporter } from './leadership-reporter.js';
import { TermController } from './term.js';
import type { Timings } from './timings.js';

/** What a campaign passes on to the tenure that it has won. */
export interface Campaign {
  /** The one from which the term's is derived. */
  readonly client: Client;
  readonly view: LeaseView;
  readonly fence: Fence;
  readonly namesakes: Namesakes | undefined;
  readonly timings: Timings;
  readonly telemetry: Telemetry;
  readonly reporter: ComponentReporter;
  readonly leadership: LeadershipReporter;
  /** Aborting it closes the Lease's connections, and lets the elector campaign again. */
  readonly over: LinkedSignal;
  onRelease(standAside: boolean): void;
}

/** Begins a term, and renews the Lease until it is lost, released or abandoned. `signal` can abort only the beginning. */
export async function beginTenure(campaign: Campaign, win: Win, signal: AbortSignal): Promise<Tenure> {
  const { view, fence, namesakes, timings, reporter, leadership, over } = campaign;
  const { clock, log } = campaign.telemetry;
  const number = transitionsOf(win.lease);
  const controller = new TermController(number, campaign.client, clock, () => fence.headersOf(number));
  const { term, guard } = controller;
  const renewing = linkSignals(over.signal);
  let fenceFault: Error | undefined;
  const show = () => {
    const error = controller.trouble ?? fenceFault;
    if (!renewing.signal.aborted) reporter.set(error ? { state: 'degraded', error } : { state: 'running' });
  };
  const renewal = keepRenewing({ view, win, controller, timings, clock }, renewing.signal, show);
  onAbort(term.signal, () => {
    if (term.reason === 'stopped') return;
    renewing.abort();
    reporter.set({ state: 'retrying', error: term.signal.reason as Error });
  });

  const end = () => controller.end('stopped', 'this replica stopped leading');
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

  const heed = (state: FenceState) => {
    if (state.type === 'locked out') return controller.end('usurped', 'the fence refuses its writes');
    fenceFault = state.type === 'not enforced' ? state.error : undefined;
    leadership.showFence(state);
    show();
  };
  const heedObjection = (objection: string | undefined) => objection && controller.end('usurped', objection);
  /** Asks throughout the term. A question that gets no answer changes nothing, and the renewals report the outage. */
  async function keepAsking<T>(maxMs: number, ask: () => Promise<T>, onAnswer: (answer: T) => void) {
    for (let tries = 1; ; tries++) {
      await pause(backoffDelay({ initialMs: timings.retryPeriodMs, maxMs }, tries), term.signal, clock);
      if (term.signal.aborted) return;
      await ask().then(
        (answer) => term.signal.aborted || onAnswer(answer),
        (err: unknown) => log.debug({ err }, 'could not check the term'),
      );
    }
  }

  const waiting = linkSignals(signal, term.signal);
  const state = await fence.awaitEnforced(number, waiting.signal).finally(waiting.unlink);
  if (signal.aborted) await releaseOnce();
  signal.throwIfAborted();
  heed(state);
  void keepAsking(timings.retryPeriodMs * PERIODS_BETWEEN_INSPECTIONS, () => fence.inspect(number, term.signal), heed);
  if (namesakes) void keepAsking(timings.retryPeriodMs, () => namesakes.objection(term.signal), heedObjection);
  leadership.lead(term);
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
