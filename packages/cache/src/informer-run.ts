import { ResourceNotServedError, type Client } from '@keelson/client';
import { namesOf } from '@keelson/client/internal';
import {
  linkSignals,
  onAbort,
  pause,
  repeat,
  whenAborted,
  type LinkedSignal,
  type Telemetry,
} from '@keelson/lifecycle';
import { defer, Instances, toError } from '@keelson/lifecycle/internal';
import { checkCrd } from './crd-check.js';
import { scopeKeyOf, type Definition } from './definition.js';
import type { CatchUp } from './hints.js';
import type { Goal, HoldUp, Namespace } from './hold-up.js';
import type { Objects } from './objects.js';
import { Partition } from './partition.js';
import { Partitions } from './partitions.js';
import type { Problems } from './problems.js';
import type { SelectedNamespaces } from './selected-namespaces.js';
import { Semaphore } from './semaphore.js';
import type { ShardFilter } from './shard-filter.js';
import type { Sharding } from './sharding.js';
import type { Subscribers } from './subscribers.js';
import type { IndexValues } from './table.js';
import type { Transformer } from './transformer.js';

export interface InformerSettings {
  readonly client: Client;
  readonly syncTimeoutMs: number;
  readonly watchDurationMs: number;
  readonly pageSize: number | undefined;
  readonly telemetry: Telemetry;
  readonly sharding: Sharding;
  /** The term that is under way, if any. */
  term(): CatchUp | undefined;
}

/** What a run gets from its declaration, and leaves to the next run. */
export interface RunHost extends InformerSettings {
  readonly definition: Definition;
  readonly selected: SelectedNamespaces | undefined;
  readonly transformer: Transformer;
  readonly filter: ShardFilter | undefined;
  readonly problems: Problems;
  readonly subscribers: Subscribers;
  readonly indexes: ReadonlySet<IndexValues>;
  /** What the handlers last saw. Those that outlive a term are told what changed in between. */
  readonly lastSeen: Map<Namespace, Objects>;
  onChange(namespace?: Namespace): void;
}

/** Only an optional kind is ever absent. `failure` is that of the question which has to be answered first. */
type Kind =
  | { readonly type: 'unknown' | 'absent'; readonly failure?: Error }
  /** It was absent, and is now being listed. */
  | { readonly type: 'arriving' | 'served' };

const AUDIT_PERIOD_MS = 30_000;
const LISTS_AT_ONCE = 4;
/** A CRD that comes late must be in use within five seconds. */
const DISCOVERY_PERIOD_MS = 2_000;
/**
 * When no list has made progress in this many checks, the namespaces that are left no longer hold up the others. One long
 * wait would take a stalled event loop for a silent server.
 */
const SILENT_CHECKS = 4;
const CHECK_PERIOD_MS = 1_000;

/** An informer from one start to its stop: for the life of the process, or for one term. It has a partition per namespace. */
export class InformerRun {
  readonly partitions = new Partitions();
  /** It can be read as a whole from `announcing` on, and is synced once its handlers have seen the first lists. */
  stage: 'listing' | 'announcing' | 'synced' = 'listing';
  kind: Kind = { type: 'unknown' };
  /** Whether it has used up its time, since the start, the beginning of the term or the last namespace to join. */
  overdue = false;
  readonly #host: RunHost;
  readonly #instances = new Instances<Namespace>();
  readonly #lists = new Semaphore(LISTS_AT_ONCE);
  readonly #server = { canStream: true };
  readonly #progress = { made: false };
  #cancelTimers = () => {};
  #crd: { readonly compared: Promise<void>; outdated?: Error } | undefined;
  #auditFailure: Error | undefined;

  constructor(host: RunHost) {
    this.#host = host;
  }

  /** The worst thing that is wrong with it. Until it has synced, a list that is only slow is not. */
  get trouble(): Error | undefined {
    const troubled = [...this.partitions.troubled];
    const failure =
      ('failure' in this.kind ? this.kind.failure : undefined) ?? troubled.find((each) => each.failure)?.failure;
    if (this.stage !== 'synced') return failure ?? this.#host.selected?.holdUp('synced')?.error;
    return failure ?? troubled[0]?.trouble ?? this.#auditFailure ?? this.#crd?.outdated ?? this.#host.problems.summary;
  }

  async run(signal: AbortSignal): Promise<void> {
    this.#restartTimers();
    await Promise.all([this.#watchWhileServed(signal), this.#audit(signal)]);
    this.#cancelTimers();
  }

  /** Call it when a term has begun or ended. */
  followTerm(): void {
    if (this.#host.term() && this.kind.type !== 'unknown') this.#restartTimers();
    for (const partition of this.partitions) partition.follow(this.#host.term());
  }

  /**
   * `of` says which namespaces count: `all`; `every`, which also tells of one that is only silent; the `healthy` ones; or
   * one. Fixed ones that are all in trouble are an informer in trouble, whereas a selection may have none that works.
   */
  holdUp(goal: Goal, of: 'all' | 'every' | 'healthy' | { readonly namespace: Namespace }): HoldUp | undefined {
    const { selected } = this.#host;
    const { partitions, kind } = this;
    if (kind.type === 'unknown') return { error: kind.failure };
    const ofSelection = selected?.holdUp(goal);
    if (ofSelection || (kind.type !== 'served' && this.stage === 'synced')) return ofSelection;
    const untilSynced = this.stage === 'synced' ? undefined : {};
    if (of === 'all') return partitions.holdUpOfAll(goal, ({ failure }) => failure) ?? untilSynced;
    if (of === 'every') return partitions.holdUpOfAll(goal, ({ trouble }) => trouble) ?? untilSynced;
    if (of === 'healthy') {
      const isPartial = !selected && partitions.shortOf('synced').length > 0;
      return partitions.holdUpOfHealthy(goal, { needsOne: !selected }) ?? (isPartial ? undefined : untilSynced);
    }
    const partition = partitions.get(of.namespace);
    return partition?.hasReached(goal) === false
      ? { error: partition.trouble, transient: partition.hasReached('synced') }
      : undefined;
  }

  async #watchWhileServed(signal: AbortSignal): Promise<void> {
    const { selected } = this.#host;
    while (!signal.aborted) {
      const names = await this.#untilServed(signal);
      if (signal.aborted) return;
      const served = linkSignals(signal);
      const onJoin = (namespace: Namespace) =>
        this.#instances.join(namespace, (leaving) => this.#watch(namespace, leaving, served, signal));
      const onDrop = (namespace: string) => void this.#instances.leave(namespace);
      const unlisten = selected?.listen({ onJoin, onDrop, onChange: () => this.#changed() });
      const type = this.kind.type === 'absent' ? 'arriving' : 'served';
      for (const namespace of selected?.names ?? names) onJoin(namespace);
      this.kind = { type };
      this.#changed();

      await whenAborted(served.signal);
      unlisten?.();
      if (!signal.aborted) this.kind = { type: 'absent' };
      await this.#instances.leaveAll();
      this.#crd = undefined;
    }
  }

  /** Resolves with the fixed namespaces, once they are known and the kind can be watched. */
  async #untilServed(signal: AbortSignal): Promise<readonly Namespace[]> {
    const { client, definition, telemetry } = this.#host;
    const { namespaces, resource, optional } = definition;
    while (!signal.aborted) {
      try {
        const names = namespaces === 'own' ? [await client.defaultNamespace({ signal })] : namesOf(namespaces);
        if (!optional || (await client.serves(resource, { signal }))) return names ?? [undefined];
        this.kind = { type: 'absent' };
      } catch (thrown) {
        this.kind = { type: this.kind.type === 'absent' ? 'absent' : 'unknown', failure: toError(thrown) };
      }
      this.#changed();
      await pause(DISCOVERY_PERIOD_MS, signal, telemetry.clock);
    }
    return [];
  }

  /** The life of one namespace in this informer. */
  async #watch(namespace: Namespace, leaving: AbortSignal, served: LinkedSignal, ended: AbortSignal): Promise<void> {
    const host = this.#host;
    const { definition, lastSeen, subscribers, problems } = host;
    const partition: Partition = new Partition({
      ...host,
      namespace,
      lists: this.#lists,
      progress: this.#progress,
      server: this.#server,
      lastSeen: lastSeen.get(namespace),
      scopeKey: scopeKeyOf(definition, namespace),
      onChange: () => this.#onChange(partition, served),
    });
    lastSeen.delete(namespace);
    this.partitions.add(partition);
    this.#restartTimers();
    this.#changed(namespace);
    onAbort(leaving, () => {
      this.partitions.delete(partition);
      this.#changed(namespace);
    });

    const seen = await partition.run(leaving);
    problems.prune((key) => namespace !== undefined && !key.startsWith(`${namespace}/`));
    if (!ended.aborted) await subscribers.leave(seen);
    else if (subscribers.size > 0) lastSeen.set(namespace, seen);
  }

  #onChange(partition: Partition, served: LinkedSignal): void {
    const { client, definition } = this.#host;
    const { signal } = served;
    if (signal.aborted) return;
    if (definition.optional && partition.reflector.failure instanceof ResourceNotServedError) {
      // If discovery cannot answer either, the next failure of the partition asks again.
      client.serves(definition.resource, { signal }).then(
        (isServed) => isServed || served.abort(),
        () => {},
      );
    }
    if (!partition.trouble) this.#progress.made = true;
    if (partition.readable) this.#compareCrd(signal);
    if (this.#host.filter) this.#host.sharding.onLoaded();
    this.partitions.update(partition);
    this.#changed(partition.namespace);
  }

  #changed(namespace?: Namespace): void {
    const { selected, subscribers, onChange } = this.#host;
    const isListed = () =>
      selected
        ? !selected.holdUp('synced') && !this.partitions.holdUpOfHealthy('synced', { needsOne: false })
        : this.partitions.shortOf('synced').length === 0;
    if (this.kind.type === 'arriving' && isListed()) this.kind = { type: 'served' };
    if (this.stage === 'listing' && this.kind.type !== 'unknown' && isListed()) {
      this.stage = 'announcing';
      void Promise.all([subscribers.resume(), this.#crd?.compared]).then(() => {
        this.stage = 'synced';
        onChange();
      });
    }
    onChange(namespace);
  }

  #compareCrd(signal: AbortSignal): void {
    if (this.#crd) return;
    const compared = defer();
    const crd: { compared: Promise<void>; outdated?: Error } = (this.#crd = { compared: compared.promise });
    const onResult = (outdated: Error | undefined) => {
      crd.outdated = outdated;
      this.#host.onChange();
      compared.resolve();
    };
    void checkCrd({ ...this.#host, resource: this.#host.definition.resource, onResult }, signal);
  }

  #restartTimers(): void {
    const { syncTimeoutMs, telemetry } = this.#host;
    this.#cancelTimers();
    this.overdue = false;
    this.#progress.made = false;
    const cancelDeadline = telemetry.clock.setTimer(syncTimeoutMs, () => {
      this.overdue = true;
      this.#changed();
    });
    let silentChecks = 0;
    const checkSilence = () => {
      silentChecks = this.#progress.made ? 0 : silentChecks + 1;
      const late = this.partitions.shortOf('current');
      const hasOthers = this.#host.selected ?? this.partitions.size > 1;
      if (hasOthers && silentChecks >= SILENT_CHECKS) for (const partition of late) partition.markSilent();
      if (late.length === 0) cancelChecks();
      this.#progress.made = false;
    };
    const cancelChecks = repeat(CHECK_PERIOD_MS, checkSilence, telemetry.clock);
    this.#cancelTimers = () => [cancelDeadline, cancelChecks].forEach((cancel) => cancel());
  }

  /** Some writes never show in a watch: a delete outside the selectors, or any write to an etcd since restored. */
  async #audit(signal: AbortSignal): Promise<void> {
    const { telemetry, problems } = this.#host;
    const { clock } = telemetry;
    for (;;) {
      await pause(AUDIT_PERIOD_MS, signal, clock);
      if (signal.aborted) return;
      const all = [...this.partitions];
      problems.prune((key) => all.some(({ deltas }) => deltas.knows(key)));
      const behind = all.filter(
        ({ reflector, deltas }) => reflector.following && deltas.store.hasPendingSince(clock.now() - AUDIT_PERIOD_MS),
      );
      const confirmed = Promise.all(behind.map((partition) => partition.audit()));
      this.#auditFailure = await confirmed.then(() => undefined, toError);
      this.#changed();
    }
  }
}
