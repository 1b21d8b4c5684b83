import { randomUUID } from 'node:crypto';
import { backoffDelay, linkSignals, pause, whenAborted, type Telemetry } from '@keelson/lifecycle';
import { SHUTDOWN_GRACE_MS, unlessAborted } from '@keelson/lifecycle/internal';
import { PERIODS_BETWEEN_INSPECTIONS, type Fence } from '../fence.js';
import { defaultIdentity } from '../leadership-reporter.js';
import { LeaseView } from '../lease-view.js';
import { checkElectorOptions, type ElectorOptions } from '../options.js';
import { prepare } from '../preparation.js';
import { TermController, type ShardTerm } from '../term.js';
import type { TermsOptions, TermWork } from '../terms.js';
import { resolveTimings, type Timings } from '../timings.js';
import { Member, type Ending } from './member.js';
import type { Seat } from './record.js';
import { GroupReporter } from './reporter.js';

export interface ShardingOptions {
  /** How many there are, from 1 to 1,024. Take several times as many as you will have replicas. */
  readonly shards: number;
  /** The most that one replica takes. Others then stay without a holder. @defaultValue no limit */
  readonly maxPerReplica?: number;
}

/** What a replica does with the shards that it gets. */
export interface ShardWork {
  /** Stands for the functions that give objects their keys. */
  readonly keyId: string;
  /** These shards are held or about to be, and no others. */
  load(count: number, shards: readonly number[], onLoaded: () => void): void;
  isLoaded(shard: number): boolean;
  workOf(term: ShardTerm, onStarted: () => void): TermWork;
}

/** One replica's part in a group: it gives the protocol real terms, the fence, and the work. */
export class ShardGroup {
  readonly #options: ElectorOptions & { readonly identity: string };
  readonly #sharding: ShardingOptions;
  readonly #telemetry: Telemetry;
  readonly #timings: Timings;
  readonly #reporter: GroupReporter;
  /** The work of each term, until it has settled. */
  readonly #serving = new Map<TermController, Promise<unknown>>();
  #enforcing: { readonly term: number; readonly done: Promise<void> } | undefined;

  constructor(options: ElectorOptions & { readonly telemetry: Telemetry }, sharding: ShardingOptions) {
    checkElectorOptions(options);
    this.#options = { ...options, identity: options.identity ?? defaultIdentity() };
    this.#sharding = sharding;
    this.#telemetry = options.telemetry;
    this.#timings = resolveTimings(options);
    this.#reporter = new GroupReporter(options.name, this.#options.identity, this.#timings, options.telemetry);
  }

  /** Throws while the work of a term that was lost has yet to settle. A move holds up no write. */
  readonly guard = (): void => {
    for (const controller of this.#serving.keys()) {
      controller.checkDeadline();
      if (controller.term.reason !== 'stopped') controller.guard();
    }
  };

  async serve(leader: TermWork, shards: ShardWork, options: TermsOptions): Promise<void> {
    const { client, identity } = this.#options;
    const [timings, reporter, { clock }] = [this.#timings, this.#reporter, this.#telemetry];
    const leaseClient = client.dedicated();
    const over = linkSignals(options.overrun);
    try {
      const setting = { client: leaseClient, timings, clock, sharded: true, onFailure: reporter.cannotJoin };
      const prepared = await prepare(this.#options, setting, options.signal).catch(unlessAborted(options.signal));
      if (!prepared) return;
      const { key, fence, qualify } = prepared;
      const view = new LeaseView(leaseClient, key, { highestTerm: -1, existed: false }, timings, this.#telemetry);
      const [id, layout] = [randomUUID().slice(-12), { count: this.#sharding.shards, key: shards.keyId }];
      const member: Member = new Member(view, {
        ...{ id, identity, layout, timings, clock, qualify, maxShards: this.#sharding.maxPerReplica },
        // The other half is for the drain.
        lingerMs: (options.graceMs ?? SHUTDOWN_GRACE_MS) / 2,
        load: (count, indexes) => shards.load(count, indexes, member.wake),
        isLoaded: (shard) => shards.isLoaded(shard),
        createTerm: (seat, number, count) =>
          new TermController(
            number,
            client,
            clock,
            () => fence.headersOf(number, seat),
            seat === 'leader' ? 'none' : { index: seat, count },
          ),
        work: (seat, controller, ending, hint) => {
          const started = reporter.begin(seat, controller.term);
          const work = seat === 'leader' ? leader : shards.workOf(controller.term as ShardTerm, started);
          return this.#unlessStuck(
            seat,
            controller,
            ending,
            this.#serve(work, controller, ending, hint, fence, over.signal),
            options,
          );
        },
        onProgress: (record, due, error) => reporter.show({ id, layout, lease: view.lease, record, due, error }),
      });
      void view.watch(over.signal);
      void this.#keepInspecting(fence, view, over.signal);
      await member.run(options.drain, over.signal);
      await Promise.all(this.#serving.values());
    } finally {
      over.abort();
      leaseClient.close();
      reporter.stop();
    }
  }

  async #serve(
    work: TermWork,
    controller: TermController,
    ending: AbortSignal,
    given: unknown,
    fence: Fence,
    over: AbortSignal,
  ): Promise<Ending> {
    const { term, guard } = controller;
    const wonAt = this.#telemetry.clock.now();
    // Not at once, so that one question covers all the terms that one write has begun.
    await Promise.resolve();
    await this.#awaitFence(fence, Math.max(...[...this.#serving.keys()].map((each) => each.term.number)), over);
    const failure = await work
      .lead({ term, guard, wonAt, hint: given }, ending)
      .finally(() => controller.end('stopped', 'this replica has let it go'));
    const hint = await work.handOver(term);
    work.onReleased(failure);
    return { hint: term.reason === 'stopped' ? hint : undefined, failed: failure !== undefined };
  }

  /** A pass that never ends is cut off, and then waited for as long as a crashed replica would be. It holds up no other seat. */
  async #unlessStuck(
    seat: Seat,
    controller: TermController,
    ending: AbortSignal,
    work: Promise<Ending>,
    { graceMs = SHUTDOWN_GRACE_MS }: TermsOptions,
  ): Promise<Ending> {
    const { clock, log } = this.#telemetry;
    const settled = linkSignals();
    const serving = work
      .catch((err: unknown): Ending => (log.error({ err, shard: seat }, 'the work of a term threw'), { failed: true }))
      .finally(() => {
        this.#serving.delete(controller);
        settled.abort();
      });
    this.#serving.set(controller, serving);
    await Promise.race([whenAborted(ending), serving]);
    await pause(graceMs, controller.term.signal, clock);
    controller.end('stopped', `its work has not drained in ${graceMs} ms`);
    await pause(this.#timings.leaseDurationMs, settled.signal, clock);
    if (settled.signal.aborted) return serving;
    log.error({ shard: seat }, 'letting a shard go, though the work of its term has not settled');
    return { stuck: serving };
  }

  #awaitFence(fence: Fence, term: number, signal: AbortSignal): Promise<void> {
    if (this.#enforcing?.term !== term) {
      this.#enforcing = { term, done: fence.awaitEnforced(term, signal).then(this.#reporter.showFence) };
    }
    return this.#enforcing.done;
  }

  /** Policies and rights come and go. One that was applied along with the operator loads a moment after it starts. */
  async #keepInspecting(fence: Fence, view: LeaseView, signal: AbortSignal): Promise<void> {
    const [{ retryPeriodMs }, { clock, log }] = [this.#timings, this.#telemetry];
    const backoff = { initialMs: retryPeriodMs, maxMs: retryPeriodMs * PERIODS_BETWEEN_INSPECTIONS };
    for (let tries = 1; ; tries++) {
      await pause(backoffDelay(backoff, tries), signal, clock);
      if (signal.aborted) return;
      await fence.prepareAgain(signal).catch((err: unknown) => log.debug({ err }, 'could not check the fence'));
      if (this.#serving.size > 0) this.#reporter.showFence(await fence.awaitEnforced(view.highestTerm, signal));
    }
  }
}
