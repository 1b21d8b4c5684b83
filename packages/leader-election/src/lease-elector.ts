import { Lease, type Access, type Client, type ClosableClient } from '@keelson/client';
import { backoffDelay, linkSignals, onAbort, pause, type ComponentReporter, type Telemetry } from '@keelson/lifecycle';
import {
  checkOptions,
  option,
  resolveTelemetry,
  RETRY_BACKOFF,
  toError,
  trackComponent,
} from '@keelson/lifecycle/internal';
import { acquire, type Win } from './acquire.js';
import type { Elector, ReleaseOptions, Tenure } from './elector.js';
import { prepareFence, proveFence, type Fence } from './fence.js';
import { keepRenewing, release } from './hold.js';
import { LeaseView } from './lease-view.js';
import { holderOf, transitionsOf } from './record.js';
import { defaultIdentity, Standing } from './standing.js';
import { Mandate } from './term.js';
import { resolveTimings, type TimingOptions, type Timings } from './timings.js';

export interface ElectionOptions extends TimingOptions {
  /** The Lease's. @defaultValue that of the pod, or of the kubeconfig's context */
  readonly namespace?: string;
  /** No two live replicas may share one. @defaultValue `<hostname>_<uuid>` */
  readonly identity?: string;
  /** Makes each write of a term carry its number, for the policy of `fencePolicy` to check. @defaultValue false */
  readonly fence?: boolean;
}

export interface ElectorOptions extends ElectionOptions {
  /** A term's client is derived from it. The Lease gets connections of its own. */
  readonly client: Client;
  /** The Lease's name. */
  readonly name: string;
  readonly telemetry?: Partial<Telemetry>;
}

/** One campaign's own connection, and what it has learned through it. */
interface Session {
  readonly client: ClosableClient;
  readonly view: LeaseView;
  readonly fence: Fence | undefined;
}

const dnsName = option.rule(
  'a lower-case DNS name',
  (value) => typeof value === 'string' && /^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$/.test(value),
);
/** client-go polls at up to 2.2 retry periods. */
const STAND_ASIDE_PERIODS = 2.5;

/** Campaigns for a Lease in the same way as client-go, so that the two can share one. */
export function createElector(options: ElectorOptions): Elector {
  checkOptions('leaderElection', options, {
    client: option.required(option.object),
    name: option.required(dnsName),
    namespace: dnsName,
    identity: option.text,
    fence: option.boolean,
    leaseDurationMs: option.duration,
    renewDeadlineMs: option.duration,
    retryPeriodMs: option.duration,
    telemetry: option.object,
  });
  return new LeaseElector(options);
}

class LeaseElector implements Elector {
  readonly identity: string;
  readonly #options: ElectorOptions;
  readonly #timings: Timings;
  readonly #telemetry: Telemetry;
  readonly #reporter: ComponentReporter;
  readonly #standing: Standing;
  #highestTerm = -1;
  #falseStarts = 0;
  #busy = false;

  constructor(options: ElectorOptions) {
    this.identity = options.identity ?? defaultIdentity();
    this.#options = options;
    this.#timings = resolveTimings(options);
    this.#telemetry = resolveTelemetry(options.telemetry);
    this.#reporter = trackComponent(this.#telemetry, { name: 'leader-election', kind: 'elector' });
    this.#standing = new Standing(options.name, this.identity, this.#telemetry);
  }

  access(): Access[] {
    const { name, namespace } = this.#options;
    const where = { resource: Lease, namespaces: namespace ? [namespace] : ('own' as const) };
    return [
      { ...where, verbs: ['create'] },
      { ...where, verbs: ['get', 'update', 'watch'], names: [name] },
    ];
  }

  async campaign(signal: AbortSignal): Promise<Tenure> {
    if (this.#busy) throw new Error('this elector is campaigning or leading already: release its tenure first');
    this.#busy = true;
    const client = this.#options.client.dedicated();
    const over = linkSignals();
    let view: LeaseView | undefined;
    let hasBid = false;
    onAbort(over.signal, () => {
      client.close();
      this.#highestTerm = view?.highestTerm ?? this.#highestTerm;
      this.#reporter.set({ state: 'stopped' });
      this.#busy = false;
    });
    try {
      const session = await this.#prepare(client, signal);
      view = session.view;
      void view.watch(over.signal);
      const onProgress = (error?: Error) => {
        this.#standing.follow(error ? '' : holderOf(session.view.lease));
        if (error) this.#cannotCampaign(error);
        else this.#reporter.set({ state: 'standby' });
        hasBid &&= error !== undefined;
      };
      const { identity } = this;
      const candidate = { identity, timings: this.#timings, clock: this.#telemetry.clock, onProgress };
      const win = await acquire(view, { ...candidate, onBid: () => (hasBid = true) }, signal);
      return await this.#lead(session, win, over.signal, over.abort);
    } catch (error) {
      // A bid that was cut off may have landed, and nobody should have to wait that out.
      if (view && hasBid) await this.#release(view, undefined, over.signal, true);
      over.abort();
      throw error;
    }
  }

  async #prepare(client: ClosableClient, signal: AbortSignal): Promise<Session> {
    const { name } = this.#options;
    const { retryPeriodMs, requestTimeoutMs: timeoutMs } = this.#timings;
    const { clock } = this.#telemetry;
    this.#reporter.set({ state: this.#falseStarts > 0 ? 'standby' : 'starting' });
    if (this.#falseStarts > 0) {
      await pause(retryPeriodMs * STAND_ASIDE_PERIODS + backoffDelay(RETRY_BACKOFF, this.#falseStarts), signal, clock);
    }
    for (;;) {
      signal.throwIfAborted();
      try {
        const namespace = this.#options.namespace ?? (await client.defaultNamespace({ signal }));
        const fence = this.#options.fence
          ? await prepareFence(client, `${namespace}/${name}`, { signal, timeoutMs })
          : undefined;
        const view = new LeaseView(client, { namespace, name }, this.#highestTerm, this.#timings, this.#telemetry);
        return { client, view, fence };
      } catch (thrown) {
        if (!signal.aborted) this.#cannotCampaign(toError(thrown));
        await pause(retryPeriodMs, signal, clock);
      }
    }
  }

  async #lead({ client, view, fence }: Session, win: Win, over: AbortSignal, finish: () => void): Promise<Tenure> {
    const { clock } = this.#telemetry;
    const number = transitionsOf(win.lease);
    const mandate = new Mandate(number, this.#options.client, clock, fence?.(number));
    const { term } = mandate;
    const renewing = linkSignals(over);
    let fenceFault: Error | undefined = undefined;
    const show = () => {
      const error = mandate.trouble ?? fenceFault;
      if (!renewing.signal.aborted) this.#reporter.set(error ? { state: 'degraded', error } : { state: 'running' });
    };
    const renewal = keepRenewing({ view, win, mandate, timings: this.#timings, clock }, renewing.signal, show);
    onAbort(term.signal, () => {
      if (term.reason === 'stopped') return;
      renewing.abort();
      this.#reporter.set({ state: 'retrying', error: term.signal.reason as Error });
    });
    if (fence)
      fenceFault = await proveFence(client.derive({ writeHeaders: fence(number - 1) }), view, term.signal, clock);
    show();
    this.#standing.lead(term);

    const end = () => mandate.end('stopped', 'this replica stopped leading');
    const handOver = async ({ hint, standAside }: ReleaseOptions) => {
      end();
      renewing.abort();
      await renewal;
      this.#falseStarts = standAside ? this.#falseStarts + 1 : 0;
      if (term.reason === 'stopped' && !over.aborted) await this.#release(view, hint, over);
      finish();
    };
    let releasing: Promise<void> | undefined;
    const releaseOnce = (given: ReleaseOptions = {}) => (releasing ??= handOver(given));
    const abandon = () => {
      end();
      finish();
    };
    return {
      term,
      wonAt: clock.now(),
      hint: win.hint,
      end,
      abandon,
      release: releaseOnce,
      [Symbol.asyncDispose]: releaseOnce,
    };
  }

  async #release(view: LeaseView, hint: unknown, signal: AbortSignal, readFirst = false): Promise<void> {
    try {
      if (readFirst) await view.read(signal);
      await release(view, this.identity, hint, signal);
    } catch (err) {
      this.#telemetry.log.warn({ err }, 'could not release the Lease, so the next leader waits until it runs out');
    }
  }

  #cannotCampaign(cause: Error): void {
    const error = new Error(`cannot campaign: ${cause.message}`, { cause });
    this.#reporter.set({ state: 'retrying', error });
  }
}
