import type { Frozen, KubeObject, LabelSelector, ObjectKey } from '@keelson/client';
import { formatKey, namesOf, scopedKey, withoutSecrets } from '@keelson/client/internal';
import { checkOptions, option, Stage, type Setback } from '@keelson/lifecycle/internal';
import { CacheBehindError, InvalidObjectError } from './errors.js';
import type { Index, Indexer, Informer, InformerHandler, SubscribeOptions, Subscription } from './informer.js';
import { isShown } from './omitted.js';
import type { Partition } from './partition.js';
import { labelMatcher } from './selectors.js';
import { slotOfKey, type ShardCatchUp } from './sharding.js';
import type { SharedInformer } from './shared-informer.js';
import type { StrictReads } from './strict-reads.js';
import type { IndexValues } from './table.js';

/** The index value of an object that the indexer threw on. */
const THREW = Symbol('the indexer threw');

interface ViewOptions {
  readonly strict: StrictReads;
  /** Empty for the operator's own cluster. */
  readonly cluster: string;
  isLeaderOnly(): boolean;
  /** Of a sharded informer: one shard, or all that is stored. @defaultValue the shards that are held */
  readonly reads?: ShardCatchUp | 'stored';
}

/** What users hold of an informer: its reads and subscriptions, and none of its controls. */
export class InformerView implements Informer {
  readonly name: string;
  readonly #shared: SharedInformer;
  readonly #options: ViewOptions;
  readonly #strict: StrictReads;
  readonly #indexNames = new Set<string>();

  constructor(shared: SharedInformer, options: ViewOptions) {
    this.name = shared.name;
    this.#shared = shared;
    this.#options = options;
    this.#strict = options.strict;
  }

  /** Nothing for a value that is no informer. */
  static partsOf(value: unknown): { readonly shared: SharedInformer; readonly cluster: string } | undefined {
    const object = Object(value) as object;
    return #shared in object ? { shared: object.#shared, cluster: object.#options.cluster } : undefined;
  }

  /** The same informer, as a controller reads it. */
  reading(reads: ViewOptions['reads']): InformerView {
    return this.#shared.filter ? new InformerView(this.#shared, { ...this.#options, reads }) : this;
  }

  forTerm(term: { readonly signal: AbortSignal }): ReturnType<Informer['forTerm']> {
    const {
      filter,
      settings: { sharding },
    } = this.#shared;
    if (!term?.signal) throw new TypeError(`${this.name}.forTerm takes a term`);
    term.signal.throwIfAborted();
    if (sharding.isOn && !filter)
      throw new TypeError(`${this.name} has every shard: declare it with runOn: 'shard' to read one`);
    const shard = sharding.terms.get(term);
    if (filter && !shard)
      throw new Error(
        `${this.name} cannot read for this term: it is the leader's, or has not reached afterLeaderCacheSync`,
      );
    const view = this.reading(shard);
    const inTerm = () => (term.signal.throwIfAborted(), view);
    return {
      get: (key) => inTerm().get(key),
      list: (given) => inTerm().list(given),
      whyInvalid: (object) => view.whyInvalid(object),
    };
  }

  get runOn(): Informer['runOn'] {
    return this.#options.isLeaderOnly() ? 'leader' : 'every-replica';
  }

  get stage(): number {
    return this.#options.isLeaderOnly() ? Stage.leaderInformers : Stage.informers;
  }

  get synced(): boolean {
    return (this.#shared.run?.stage ?? 'listing') !== 'listing';
  }

  get inDoubt(): boolean {
    return Boolean(this.#shared.run?.partitions.inDoubt.size);
  }

  whenReady(signal: AbortSignal, onSetback?: (setback: Setback) => void): Promise<void> {
    return this.#shared.prerequisite('current').whenReady(signal, onSetback);
  }

  get(key: ObjectKey): Frozen<KubeObject> | undefined {
    const partition = this.#partitionFor(key.namespace, key.name);
    if (!partition) return undefined;
    const { resource, transformer } = this.#shared;
    const object = partition.deltas.store.table.objects.find(scopedKey(resource, key));
    if (this.#strict.apply) this.#checkStrictly(partition, (omitted) => omitted === object);
    if (this.#shared.filter && !this.#isInView(key, object)) return undefined;
    if (!isShown(object)) return undefined;
    const reason = transformer.foundInvalid(object);
    if (reason) throw new InvalidObjectError(resource.kind, object, reason);
    return object;
  }

  whyInvalid(object: Frozen<KubeObject>): string | undefined {
    const { metadata } = object;
    const cached = this.#shared.partitionFor(metadata.namespace)?.deltas.store.table.objects.find(metadata);
    return this.#shared.transformer.whyInvalid(object as KubeObject, cached);
  }

  list(filter: { namespace?: string; labelSelector?: LabelSelector } = {}): Frozen<KubeObject>[] {
    checkOptions(`${this.name}.list`, filter, { namespace: option.text, labelSelector: option.any });
    const { namespace, labelSelector } = filter;
    const one = namespace ? this.#partitionFor(namespace) : undefined;
    if (one && this.#strict.apply) this.#checkStrictly(one, ({ metadata }) => metadata.namespace === namespace);
    const objects = (namespace ? [one ?? []].flat() : this.#whole()).map(({ deltas: { store } }) => {
      const stored = namespace ? store.table.objects.within(namespace) : store.table.objects.all();
      return store.table.omitted.size > 0 ? stored.filter(isShown) : stored;
    });
    const all = this.#inView(objects.length === 1 ? objects[0]! : objects.flat());
    return labelSelector ? all.filter(labelMatcher(labelSelector)) : all;
  }

  index<Value>(name: string, indexer: Indexer<KubeObject, Value>): Index<KubeObject, Value> {
    const rules = { name: option.required(option.text), indexer: option.required(option.function) };
    checkOptions(`${this.name}.index`, { name, indexer }, rules);
    if (this.#indexNames.has(name)) throw new Error(`${this.name} already has an index named "${name}"`);
    this.#indexNames.add(name);
    const { indexes, problems, resource } = this.#shared;
    const valuesOf: IndexValues = (object, key) => {
      try {
        const values = indexer(object);
        return values === undefined ? [] : Array.isArray(values) ? (values as unknown[]) : [values];
      } catch (thrown) {
        if (key) problems.add(key, `left out of the index "${name}"`, withoutSecrets(thrown, resource));
        return [THREW];
      }
    };
    const removeIndex = this.#shared.addIndex(valuesOf);
    return {
      get: (value) => {
        const partitions = this.#whole();
        const lookUp = (wanted: unknown) =>
          partitions.flatMap(({ deltas }) => deltas.store.table.lookUp(valuesOf, wanted));
        if (!indexes.has(valuesOf)) throw new Error(`the index "${name}" of ${this.name} has been removed`);
        const [missing] = this.#strict.apply ? lookUp(THREW) : [];
        if (missing) this.#refuseIncomplete(`the index "${name}" of ${this.name}`, missing, 'its indexer threw');
        return this.#inView(lookUp(value));
      },
      remove: () => {
        if (indexes.has(valuesOf)) this.#indexNames.delete(name);
        removeIndex();
      },
    };
  }

  subscribe(handler: InformerHandler<KubeObject>, options: SubscribeOptions<KubeObject> = {}): Subscription {
    const rules = { handler: option.required(option.function), resyncMs: option.delay, onLeft: option.function };
    checkOptions(`${this.name}.subscribe`, { ...options, handler }, rules);
    const check = () => this.#strict.apply && this.synced && this.#whole();
    check();
    const [subscriber, unsubscribe] = this.#shared.subscribers.add(handler, options);
    return Object.defineProperties(unsubscribe, {
      synced: { get: () => subscriber.synced },
      whenSynced: { value: (signal?: AbortSignal) => subscriber.whenSynced(signal).then(() => void check()) },
    }) as Subscription;
  }

  async refresh(key: ObjectKey, signal: AbortSignal): Promise<void> {
    await this.#partitionFor(key.namespace, key.name)?.refresh(key, signal);
  }

  async resolveDoubts(signal: AbortSignal): Promise<void> {
    for (const partition of [...(this.#shared.run?.partitions.inDoubt ?? [])]) await partition.unknown.resolve(signal);
  }

  #inView(objects: KubeObject[]): KubeObject[] {
    const [{ filter }, { reads }] = [this.#shared, this.#options];
    if (!filter || reads === 'stored') return objects;
    return objects.filter((object) =>
      reads ? filter.isIn(reads.shard, object) : filter.sharding.isHeld(filter.slotOf(object)),
    );
  }

  /** "Not there" would be a lie about an object that may be in a shard of another replica's. */
  #isInView(key: ObjectKey, object: KubeObject | undefined): boolean {
    const filter = this.#shared.filter!;
    if (object && this.#inView([object]).length > 0) return true;
    const isKnownAbsent = () =>
      filter.goesByName && filter.sharding.isHeld(slotOfKey(formatKey(scopedKey(this.#shared.resource, key))));
    if (this.#options.reads || (!object && isKnownAbsent())) return false;
    throw new Error(
      `${this.name} cannot read "${key.name}", which may be in a shard that this replica does not hold: use forTerm(term)`,
    );
  }

  /** Nothing for an optional kind that is absent. "Not there" would be a lie about a namespace that is not watched. */
  #partitionFor(namespace: string | undefined, name?: string): Partition | undefined {
    const { run, resource, definition } = this.#shared;
    const named = namespace || resource.scope === 'Cluster';
    const partition = named ? this.#shared.partitionFor(namespace) : undefined;
    if (partition?.readable) return partition;
    if (this.synced && run?.kind.type !== 'served') return undefined;
    const isUnwatched = namespace && namesOf(definition.namespaces)?.includes(namespace) === false;
    if (named && !isUnwatched && (partition || !this.synced)) this.#refuseUnsynced(partition);
    const fault = named ? `it does not watch the namespace "${namespace}"` : 'no namespace was given';
    throw new TypeError(`${this.name} cannot ${name === undefined ? 'list' : `read "${name}"`}: ${fault}`);
  }

  /** Fixed namespaces are all there, or it throws. Of a selection, those that have joined are: only a hook needs them all. */
  #whole(): Partition[] {
    if (!this.synced) this.#refuseUnsynced(undefined);
    if (this.#strict.apply) this.#checkStrictly(undefined);
    return this.#shared.readable;
  }

  #refuseUnsynced(partition: Partition | undefined): never {
    const { state, run } = this.#shared;
    if (state.type === 'stopped') throw new Error(`${this.name} has been stopped`);
    const cause = state.type === 'failed' ? state.error : partition ? partition.trouble : run?.trouble;
    const checkpoint = this.#options.isLeaderOnly() ? 'afterLeaderCacheSync on, within a term' : 'afterCacheSync on';
    const advice = this.synced
      ? `"${partition?.namespace}" is still joining`
      : `read it from ${checkpoint}, or await its whenReady()`;
    const message = `${this.name} has not synced: ${cause?.message ?? advice}`;
    if (!run) throw new Error(message, { cause });
    const error = new CacheBehindError(message, { cause });
    if (this.#strict.apply && this.#isWorthWaitingFor()) this.#strict.refuse(error, this.#untilCurrent(partition));
    throw error;
  }

  /** Of one partition, or of the whole. `isRead` tells whether an object that is missing would have been part of this read. */
  #checkStrictly(partition: Partition | undefined, isRead: (omitted: KubeObject) => boolean = () => true): void {
    const { run, selected } = this.#shared;
    const partitions = partition ? [partition] : this.#shared.partitions;
    const { shard } = this.#strict;
    const late = partitions.filter((each) => !(shard ? each.isCurrentFor(shard) : each.hasReached('current')));
    const ofSelection = partition ? undefined : selected?.holdUp(shard ? 'synced' : 'current');
    if (this.#shared.filter && !shard) {
      this.#strict.refuse(new Error(`${this.name} has only some shards: give the hook that reads it runOn: 'shard'`));
    }
    if (run?.kind.type === 'served' && (late.length > 0 || ofSelection)) {
      const cause = ofSelection?.error ?? late.find(({ trouble }) => trouble)?.trouble;
      const message = `${this.name} has not caught up with the last leader${cause ? `: ${cause.message}` : ''}`;
      const need = !shard && this.#isWorthWaitingFor() ? this.#untilCurrent(partition) : undefined;
      this.#strict.refuse(new CacheBehindError(message, { cause }), need);
    }
    const missing = partitions.flatMap(({ deltas }) => [...deltas.store.table.omitted]).find(isRead);
    if (missing) this.#refuseIncomplete(this.name, missing, missing.error.message);
    if (selected && !partition) this.#strict.dependOn(selected, this.#untilCurrent(undefined));
  }

  /** Trouble in some namespaces, or in another cluster, is not this replica's, so the next leader would fare no better. */
  #isWorthWaitingFor(): boolean {
    const { selected, partitions } = this.#shared;
    return (
      Boolean(selected ?? this.#options.cluster) || partitions.some((partition) => partition.hasReached('current'))
    );
  }

  #untilCurrent(partition: Partition | undefined) {
    return this.#shared.prerequisite('current', partition ? { namespace: partition.namespace } : 'every');
  }

  #refuseIncomplete(what: string, { metadata }: KubeObject, why: string): never {
    this.#strict.refuse(new Error(`${what} is incomplete, as it lacks ${formatKey(metadata)}: ${why}`));
  }
}
