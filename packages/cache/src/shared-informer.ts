import type { Client, KubeObject, Resource } from '@keelson/client';
import {
  backoffDelay,
  linkSignals,
  onAbort,
  pause,
  whenAborted,
  type ComponentReporter,
  type LinkedSignal,
  type Telemetry,
} from '@keelson/lifecycle';
import { Readiness, RETRY_BACKOFF, toError, trackComponent } from '@keelson/lifecycle/internal';
import type { Definition } from './definition.js';
import { createIntake } from './intake.js';
import { Partition } from './partition.js';
import { Problems } from './problems.js';
import { Subscribers } from './subscribers.js';
import { addGauges, detailsOf } from './vitals.js';
import type { Watermark } from './watermark.js';

export interface InformerSettings {
  readonly client: Client;
  readonly syncTimeoutMs: number;
  readonly watchDurationMs: number;
  readonly pageSize: number | undefined;
  readonly telemetry: Telemetry;
}

/** What a term asks of an informer: every write from before `since`. */
export interface CatchUp {
  readonly since: number;
  readonly hints: ReadonlyMap<string, Watermark>;
  readonly signal: AbortSignal;
}

const AUDIT_PERIOD_MS = 30_000;

/** The partitions of one informer, run together, and the state that they add up to. */
export class SharedInformer {
  readonly name: string;
  readonly resource: Resource;
  readonly definition: Definition;
  readonly partitions: readonly Partition[];
  readonly readiness = new Readiness();
  readonly problems: Problems;
  readonly subscribers: Subscribers;
  /** Whether it can be read. */
  listed = false;
  /** How its last run ended, until the next begins. */
  stoppedAs: 'standby' | 'stopped' | Error | undefined;
  readonly #settings: InformerSettings;
  readonly #reporter: ComponentReporter;
  readonly #removeGauges: () => void;
  #run: { link: LinkedSignal; synced: boolean; attempt: number; overdue: boolean } | undefined;
  /** Resolves when its last run is over. */
  ended: Promise<unknown> = Promise.resolve();
  /** The catch-up that it still owes. */
  #owed: { failure?: Error } | undefined;
  #auditFailure: Error | undefined;

  constructor(name: string, definition: Definition, critical: boolean | undefined, settings: InformerSettings) {
    const { telemetry } = settings;
    const { clock, metrics } = telemetry;
    const { resource, selections, matches } = definition;
    this.name = name;
    this.resource = resource;
    this.definition = definition;
    this.#settings = settings;
    const problems = (this.problems = new Problems(name, telemetry, () => this.#show()));
    const { emit, batch } = (this.subscribers = new Subscribers({
      clock,
      problems,
      snapshot: () => ([] as KubeObject[]).concat(...this.partitions.map(({ mirror }) => mirror.store.allWatched())),
      settled: ({ metadata }) => this.partitionFor(metadata.namespace)?.mirror.store.watched(metadata),
    }));
    const intake = createIntake(definition);
    const onChange = (failure?: Error) => this.#onChange(failure);
    this.partitions = selections.map(
      (selection) =>
        new Partition({ ...settings, resource, selection, matches, clock, intake, problems, emit, batch, onChange }),
    );
    const details = () => detailsOf(this.partitions, problems);
    this.#reporter = trackComponent(telemetry, { name, kind: 'informer', critical, details });
    this.#removeGauges = addGauges(metrics, name, this.partitions);
  }

  get running(): boolean {
    return this.#run !== undefined;
  }

  get synced(): boolean {
    return this.#run?.synced ?? false;
  }

  get failure(): Error | undefined {
    return this.partitions.find(({ reflector }) => reflector.failure)?.reflector.failure;
  }

  partitionFor(namespace: string | undefined): Partition | undefined {
    const { namespaces } = this.definition;
    return this.partitions[namespaces ? namespaces.indexOf(namespace ?? '') : 0];
  }

  /** Returns a signal that aborts when it next stops. */
  start(): AbortSignal {
    const link = linkSignals();
    this.#run = { link, synced: false, attempt: 0, overdue: false };
    this.stoppedAs = undefined;
    this.readiness.reset();
    this.#show();
    this.ended = this.ended.then(() => this.#live(link.signal));
    return link.signal;
  }

  /** With an error, it has failed for good, and whoever waits for it is told. */
  async stop(state: 'standby' | 'stopped' | Error): Promise<void> {
    this.#run?.link.abort();
    this.#run = undefined;
    this.listed = false;
    this.stoppedAs = state;
    this.subscribers.suspend();
    if (state === 'standby') this.readiness.reset();
    else this.readiness.giveUp(state === 'stopped' ? new Error(`${this.name} has been stopped`) : state);
    this.#reporter.set(state instanceof Error ? { state: 'failed', error: state } : { state });
    await this.ended;
  }

  remove(): void {
    this.#reporter.remove();
    this.#removeGauges();
  }

  /** It is not ready until this is done. Tries until it is, or the signal aborts; resolves with whether it is. */
  async catchUp({ since, hints, signal: term }: CatchUp, onFailure: (error: Error, overdue: boolean) => void) {
    const { telemetry, syncTimeoutMs } = this.#settings;
    const { clock } = telemetry;
    const { signal, unlink } = linkSignals(term, this.#run?.link.signal);
    const owed: { failure?: Error } = (this.#owed = {});
    const deadline = clock.now() + syncTimeoutMs;
    if (this.synced) this.readiness.reset();
    let caughtUp = false;
    for (let attempt = 1; !caughtUp && !signal.aborted; attempt++) {
      try {
        while (!this.synced && !signal.aborted) await pause(50, signal, clock);
        const { scopeKeys } = this.definition;
        await Promise.all(this.partitions.map((part, at) => part.catchUp(since, hints.get(scopeKeys[at]!), signal)));
        caughtUp = !signal.aborted;
      } catch (thrown) {
        if (signal.aborted) break;
        const error = new Error(`cannot catch up with the last leader: ${toError(thrown).message}`, { cause: thrown });
        const overdue = clock.now() >= deadline;
        owed.failure = error;
        this.#show();
        // Until then it is only an outage, which no dependent should fail for.
        if (overdue) this.readiness.setback({ error, attempt, overdue });
        onFailure(error, overdue);
        await pause(backoffDelay(RETRY_BACKOFF, attempt), signal, clock);
      }
    }
    unlink();
    if (this.#owed === owed) this.#owed = undefined;
    if (this.synced && !this.#owed) this.readiness.ready();
    this.#show();
    return caughtUp;
  }

  async #live(signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    const { syncTimeoutMs, telemetry } = this.#settings;
    onAbort(
      signal,
      telemetry.clock.setTimer(syncTimeoutMs, () => this.#onOverdue()),
    );
    const reflecting = this.partitions.map(({ reflector }) => reflector.run(signal));
    await Promise.all([...reflecting, this.#audit(signal), whenAborted(signal)]);
    // Handlers that outlive a term are told what changed in between, which takes the objects that they last saw.
    for (const partition of this.partitions) partition.reset(this.subscribers.size > 0);
  }

  /** Some writes never show in a watch: a delete outside the selectors, or any write to an etcd since restored. */
  async #audit(signal: AbortSignal): Promise<void> {
    const { clock } = this.#settings.telemetry;
    for (;;) {
      await pause(AUDIT_PERIOD_MS, signal, clock);
      if (signal.aborted) return;
      this.problems.prune((key) => this.partitions.some(({ mirror }) => mirror.knows(key)));
      const behind = this.partitions.filter(
        ({ reflector, mirror }) => reflector.following && mirror.store.hasPendingSince(clock.now() - AUDIT_PERIOD_MS),
      );
      const confirmed = Promise.all(behind.map((partition) => partition.confirm(signal)));
      this.#auditFailure = await confirmed.then(() => undefined, toError);
      this.#show();
    }
  }

  #onChange(failure: Error | undefined): void {
    const run = this.#run;
    if (!run) return;
    if (!this.listed && this.partitions.every(({ reflector }) => reflector.hasWatched)) {
      this.listed = true;
      void this.subscribers.resume().then(() => {
        if (this.#run !== run) return;
        run.synced = true;
        this.#show();
        if (this.#owed) this.readiness.reset();
        else this.readiness.ready();
      });
    }
    this.#show();
    if (failure && !this.listed)
      this.readiness.setback({ error: failure, attempt: ++run.attempt, overdue: run.overdue });
  }

  #onOverdue(): void {
    const run = this.#run;
    if (!run || this.listed) return;
    run.overdue = true;
    const cause = this.failure;
    const why = cause?.message ?? `the list of ${this.resource.kind} objects has not come`;
    const error = new Error(`not synced within ${this.#settings.syncTimeoutMs} ms: ${why}`, { cause });
    if (!cause) this.#reporter.set({ state: 'retrying', error: Object.assign(error, { reason: 'SyncTimeout' }) });
    this.readiness.setback({ error, attempt: ++run.attempt, overdue: true });
  }

  #show(): void {
    if (!this.#run) return;
    const { synced } = this.#run;
    const error =
      this.failure ?? (synced ? (this.#owed?.failure ?? this.#auditFailure ?? this.problems.summary) : undefined);
    if (error) this.#reporter.set({ state: synced ? 'degraded' : 'retrying', error });
    else this.#reporter.set({ state: synced ? 'running' : 'starting' });
  }
}
