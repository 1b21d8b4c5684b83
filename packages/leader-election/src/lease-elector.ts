import { isOutage, type Access, type Draft, type Lease } from '@keelson/client';
import { backoffDelay, linkSignals, onAbort, pause, type Telemetry } from '@keelson/lifecycle';
import {
  resolveTelemetry,
  RETRY_BACKOFF,
  toError,
  trackComponent,
  type ComponentReporter,
} from '@keelson/lifecycle/internal';
import { checkLeaseAccess, leaseAccess } from './access.js';
import { acquire } from './acquire.js';
import { ALREADY_CAMPAIGNING, type Elector, type RunOptions, type Tenure } from './elector.js';
import { LeaseView, type LeaseMemory } from './lease-view.js';
import { checkElectorOptions, type ElectorOptions } from './options.js';
import { prepare } from './preparation.js';
import { holderOf } from './record.js';
import { release } from './release.js';
import { defaultIdentity, LeadershipReporter } from './leadership-reporter.js';
import { beginTenure } from './tenure.js';
import type { Term } from './term.js';
import { runTerms } from './terms.js';
import { resolveTimings, type Timings } from './timings.js';

/** client-go polls at up to 2.2 retry periods. */
const STAND_ASIDE_PERIODS = 2.5;

/** Campaigns for a Lease in the same way as client-go, so that the two can share one. */
export function createElector(options: ElectorOptions): Elector {
  checkElectorOptions(options);
  return new LeaseElector(options);
}

class LeaseElector implements Elector {
  readonly identity: string;
  readonly #options: ElectorOptions;
  readonly #timings: Timings;
  readonly #telemetry: Telemetry;
  readonly #reporter: ComponentReporter;
  readonly #leadership: LeadershipReporter;
  #memory: LeaseMemory = { highestTerm: -1, existed: false };
  #falseStarts = 0;
  #busy = false;

  constructor(options: ElectorOptions) {
    this.identity = options.identity ?? defaultIdentity();
    this.#options = options;
    this.#timings = resolveTimings(options);
    this.#telemetry = resolveTelemetry(options.telemetry);
    this.#leadership = new LeadershipReporter(options.name, this.identity, this.#telemetry);
    this.#reporter = trackComponent(this.#telemetry, {
      name: 'leader-election',
      kind: 'elector',
      details: () => this.#leadership.details(),
    });
  }

  access(): Access[] {
    return leaseAccess(this.#options);
  }

  async checkAccess(signal: AbortSignal): Promise<void> {
    const { client, name, namespace } = this.#options;
    for (;;) {
      try {
        return await checkLeaseAccess(
          client,
          { name, namespace },
          { signal, timeoutMs: this.#timings.requestTimeoutMs },
        );
      } catch (thrown) {
        if (!isOutage(thrown)) throw thrown;
        this.#cannotCampaign(toError(thrown));
        await pause(this.#timings.retryPeriodMs, signal, this.#telemetry.clock);
      }
    }
  }

  run(work: (term: Term) => unknown, options: RunOptions): Promise<void> {
    return runTerms(this, work, options, this.#telemetry);
  }

  async campaign(signal: AbortSignal): Promise<Tenure> {
    if (this.#busy) throw new Error(ALREADY_CAMPAIGNING);
    const [identity, timings, telemetry] = [this.identity, this.#timings, this.#telemetry];
    const leaseClient = this.#options.client.dedicated();
    const over = linkSignals();
    let view: LeaseView | undefined;
    let bid: Draft<Lease> | undefined;
    this.#busy = true;
    onAbort(over.signal, () => {
      leaseClient.close();
      this.#memory = view?.memory ?? this.#memory;
      this.#reporter.set({ state: 'stopped' });
      this.#busy = false;
    });
    const onBid = (sent: Draft<Lease>) => (bid = sent);
    const onProgress = (error?: Error) => {
      this.#leadership.follow(error ? '' : holderOf(view?.lease));
      if (error) this.#cannotCampaign(error);
      else this.#reporter.set({ state: 'standby' });
      if (!error) bid = undefined;
    };
    const onRelease = (standAside: boolean) => (this.#falseStarts = standAside ? this.#falseStarts + 1 : 0);
    try {
      await this.#standAside(signal);
      const setting = {
        client: leaseClient,
        timings,
        clock: telemetry.clock,
        onFailure: this.#cannotCampaign.bind(this),
      };
      const { key, fence, namesakes, qualify } = await prepare(this.#options, setting, signal);
      view = new LeaseView(leaseClient, key, this.#memory, timings, telemetry);
      void view.watch(over.signal);
      const win = await acquire(
        view,
        { identity, timings, clock: telemetry.clock, qualify, onBid, onProgress },
        signal,
      );
      const reports = { telemetry, reporter: this.#reporter, leadership: this.#leadership, onRelease };
      const { client } = this.#options;
      return await beginTenure({ client, view, fence, namesakes, timings, over, ...reports }, win, signal);
    } catch (error) {
      // A bid that was cut off may land all the same, and nobody should have to wait that out.
      if (view && bid && !over.signal.aborted) await release(view, { identity, log: telemetry.log, bid }, over.signal);
      over.abort();
      throw error;
    }
  }

  async #standAside(signal: AbortSignal): Promise<void> {
    if (this.#falseStarts === 0) return this.#reporter.set({ state: 'starting' });
    this.#reporter.set({ state: 'standby' });
    const delayMs = this.#timings.retryPeriodMs * STAND_ASIDE_PERIODS + backoffDelay(RETRY_BACKOFF, this.#falseStarts);
    await pause(delayMs, signal, this.#telemetry.clock);
  }

  #cannotCampaign(cause: Error): void {
    const error = new Error(`cannot campaign: ${cause.message}`, { cause });
    this.#reporter.set({ state: 'retrying', error });
  }
}
