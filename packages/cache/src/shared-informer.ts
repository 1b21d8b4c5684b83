import type { Client, KubeObject, Resource } from '@keelson/client';
import {
  backoffDelay,
  linkSignals,
  onAbort,
  pause,
  whenAborted,
  type ComponentReporter,
  type ComponentState,
  type LinkedSignal,
  type Telemetry,
} from '@keelson/lifecycle';
import { defer, Readiness, RETRY_BACKOFF, toError, trackComponent, type Deferred } from '@keelson/lifecycle/internal';
import { checkCrd } from './crd-check.js';
import type { Definition } from './definition.js';
import { Intake } from './intake.js';
import { isShown } from './omitted.js';
import { Partition } from './partition.js';
import { Problems } from './problems.js';
import { Semaphore } from './semaphore.js';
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

interface Run {
  readonly link: LinkedSignal;
  /** Resolves when the first lists are in. */
  readonly listed: Deferred;
  synced: boolean;
  attempt: number;
  overdue: boolean;
}

const AUDIT_PERIOD_MS = 30_000;
const LISTS_AT_ONCE = 4;

/** The partitions of one informer, run together, and the state that they add up to. */
export class SharedInformer {
  readonly name: string;
  readonly resource: Resource;
  readonly definition: Definition;
  readonly partitions: readonly Partition[];
  readonly readiness = new Readiness();
  readonly intake: Intake;
  readonly problems: Problems;
  readonly subscribers: Subscribers;
  /** Whether it can be read. */
  listed = false;
  /** How its last run ended, until the next begins. */
  stoppedAs: 'standby' | 'stopped' | Error | undefined;
  readonly #settings: InformerSettings;
  #reporter: ComponentReporter;
  #state: ComponentState = { state: 'pending' };
  #critical = false;
  readonly #removeGauges: () => void;
  #run: Run | undefined;
  /** Resolves when its last run is over. */
  ended: Promise<unknown> = Promise.resolve();
  /** Present from the beginning of a term until it has caught up. */
  behind: { failure?: Error } | undefined;
  #outdatedCrd: Error | undefined;
  #auditFailure: Error | undefined;

  constructor(name: string, definition: Definition, settings: InformerSettings) {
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
      resource,
      problems,
      snapshot: () =>
        ([] as KubeObject[]).concat(...this.partitions.map(({ mirror }) => mirror.store.allWatched())).filter(isShown),
      settled: ({ metadata }) => {
        const object = this.partitionFor(metadata.namespace)?.mirror.store.watched(metadata);
        return isShown(object) ? object : undefined;
      },
    }));
    const intake = (this.intake = new Intake(definition));
    const onChange = (failure?: Error) => this.#onChange(failure);
    const lists = new Semaphore(LISTS_AT_ONCE);
    const common = { ...settings, resource, matches, clock, intake, problems, lists, emit, batch, onChange };
    this.partitions = selections.map((given) => {
      const selection = {
        ...given,
        // Asked at each request, since a controller can come to need them later.
        get managedFields() {
          return intake.needsManagedFields;
        },
      };
      return new Partition({ ...common, selection });
    });
    this.#reporter = this.#track();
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
    const run = (this.#run = { link, listed: defer(), synced: false, attempt: 0, overdue: false });
    this.stoppedAs = undefined;
    this.readiness.reset();
    this.#show();
    this.ended = this.ended.then(() => this.#live(run));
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
    this.#report(state instanceof Error ? { state: 'failed', error: state } : { state });
    await this.ended;
  }

  makeCritical(): void {
    if (this.#critical) return;
    this.#critical = true;
    this.#reporter.remove();
    this.#reporter = this.#track();
    this.#reporter.set(this.#state);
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
    const owed: { failure?: Error } = (this.behind = {});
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
    if (this.behind === owed) this.behind = undefined;
    if (this.synced && !this.behind) this.readiness.ready();
    this.#show();
    return caughtUp;
  }

  async #live(run: Run): Promise<void> {
    const { signal } = run.link;
    if (signal.aborted) return;
    const { syncTimeoutMs, telemetry } = this.#settings;
    onAbort(
      signal,
      telemetry.clock.setTimer(syncTimeoutMs, () => this.#onOverdue()),
    );
    const reflecting = this.partitions.map(({ reflector }) => reflector.run(signal));
    await Promise.all([...reflecting, this.#sync(run), this.#audit(signal), whenAborted(signal)]);
    // Handlers that outlive a term are told what changed in between, which takes the objects that they last saw.
    for (const partition of this.partitions) partition.reset(this.subscribers.size > 0);
  }

  /** It counts as synced once its handlers have seen the first lists, and it can say whether its CRD is out of date. */
  async #sync(run: Run): Promise<void> {
    const { signal } = run.link;
    await Promise.race([run.listed.promise, whenAborted(signal)]);
    if (signal.aborted) return;
    const compared = defer();
    const onResult = (outdated: Error | undefined) => {
      this.#outdatedCrd = outdated;
      this.#show();
      compared.resolve();
    };
    void Promise.all([this.subscribers.resume(), compared.promise]).then(() => {
      if (this.#run !== run) return;
      run.synced = true;
      this.#show();
      if (this.behind) this.readiness.reset();
      else this.readiness.ready();
    });
    await checkCrd({ ...this.#settings, resource: this.resource, onResult }, signal);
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
      run.listed.resolve();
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
    if (!cause) this.#report({ state: 'retrying', error: Object.assign(error, { reason: 'SyncTimeout' }) });
    this.readiness.setback({ error, attempt: ++run.attempt, overdue: true });
  }

  #track(): ComponentReporter {
    const details = () => detailsOf(this.partitions, this.problems);
    const declaration = { name: this.name, kind: 'informer', critical: this.#critical, details };
    return trackComponent(this.#settings.telemetry, declaration);
  }

  #report(state: ComponentState): void {
    this.#reporter.set((this.#state = state));
  }

  #show(): void {
    if (!this.#run) return;
    const { synced } = this.#run;
    const error =
      this.failure ??
      (synced ? (this.behind?.failure ?? this.#auditFailure ?? this.#outdatedCrd ?? this.problems.summary) : undefined);
    if (error) this.#report({ state: synced ? 'degraded' : 'retrying', error });
    else this.#report({ state: synced ? 'running' : 'starting' });
  }
}
