import type { Frozen, KubeObject, LabelSelector, ObjectKey } from '@keelson/client';
import { scopedKey } from '@keelson/client/internal';
import type { Setback } from '@keelson/lifecycle';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import type { Index, Indexer, Informer, InformerHandler, Subscription } from './informer.js';
import { labelMatcher } from './selectors.js';
import type { SharedInformer } from './shared-informer.js';
import type { IndexValues } from './table.js';

/** What users hold of an informer: its reads and subscriptions, and none of its controls. */
export class InformerView implements Informer {
  readonly name: string;
  readonly #shared: SharedInformer;
  readonly #isLeaderOnly: () => boolean;
  readonly #indexNames = new Set<string>();

  constructor(shared: SharedInformer, isLeaderOnly: () => boolean) {
    this.#isLeaderOnly = isLeaderOnly;
    this.name = shared.name;
    this.#shared = shared;
  }

  get runOn(): Informer['runOn'] {
    return this.#isLeaderOnly() ? 'leader' : 'every-replica';
  }

  get synced(): boolean {
    return this.#shared.listed;
  }

  get inDoubt(): boolean {
    return this.#shared.partitions.some((partition) => partition.inDoubt);
  }

  whenReady(signal: AbortSignal, onSetback?: (setback: Setback) => void): Promise<void> {
    return this.#shared.readiness.whenReady(signal, onSetback);
  }

  get(key: ObjectKey): Frozen<KubeObject> | undefined {
    this.#checkSynced();
    const { table } = this.#partitionOf(key).mirror.store;
    return table.objects.find(scopedKey(this.#shared.resource, key));
  }

  list(filter: { namespace?: string; labelSelector?: LabelSelector } = {}): Frozen<KubeObject>[] {
    checkOptions(`${this.name}.list`, filter, { namespace: option.text, labelSelector: option.any });
    this.#checkSynced();
    const { namespace, labelSelector } = filter;
    const partitions = namespace ? [this.#partitionFor(namespace)] : this.#shared.partitions;
    const objects = partitions.map(({ mirror: { store } }) => {
      return namespace ? store.table.objects.within(namespace) : store.table.objects.all();
    });
    const all = objects.length === 1 ? objects[0]! : objects.flat();
    return labelSelector ? all.filter(labelMatcher(labelSelector)) : all;
  }

  index<Value>(name: string, indexer: Indexer<KubeObject, Value>): Index<KubeObject, Value> {
    const rules = { name: option.required(option.text), indexer: option.required(option.function) };
    checkOptions(`${this.name}.index`, { name, indexer }, rules);
    if (this.#indexNames.has(name)) throw new Error(`${this.name} already has an index named "${name}"`);
    this.#indexNames.add(name);
    const valuesOf: IndexValues = (object, key) => {
      try {
        const values = indexer(object);
        return values === undefined ? [] : Array.isArray(values) ? (values as unknown[]) : [values];
      } catch (error) {
        if (key) this.#shared.problems.add(key, `left out of the index "${name}"`, error);
        return [];
      }
    };
    const stores = this.#shared.partitions.map(({ mirror }) => mirror.store);
    for (const store of stores) store.addIndex(valuesOf);
    let removed = false;
    return {
      get: (value) => {
        this.#checkSynced();
        if (removed) throw new Error(`the index "${name}" of ${this.name} has been removed`);
        return stores.flatMap(({ table }) => table.lookUp(valuesOf, value));
      },
      remove: () => {
        if (!removed) this.#indexNames.delete(name);
        removed = true;
        for (const store of stores) store.removeIndex(valuesOf);
      },
    };
  }

  subscribe(handler: InformerHandler<KubeObject>, options: { resyncMs?: number } = {}): Subscription {
    const rules = { handler: option.required(option.function), resyncMs: option.delay };
    checkOptions(`${this.name}.subscribe`, { ...options, handler }, rules);
    const [subscriber, unsubscribe] = this.#shared.subscribers.add(handler, options.resyncMs);
    return Object.defineProperties(unsubscribe, {
      synced: { get: () => subscriber.synced },
      whenSynced: { value: (signal?: AbortSignal) => subscriber.whenSynced(signal) },
    }) as Subscription;
  }

  async refresh(key: ObjectKey, signal: AbortSignal): Promise<void> {
    this.#checkSynced();
    await this.#partitionOf(key).refresh(key, signal);
  }

  async resolveDoubts(signal: AbortSignal): Promise<void> {
    for (const partition of this.#shared.partitions) if (partition.inDoubt) await partition.resolveDoubts(signal);
  }

  #partitionOf({ namespace, name }: ObjectKey) {
    return this.#partitionFor(namespace, name);
  }

  /** "Not there" would be a lie about a namespace that is not watched. */
  #partitionFor(namespace: string | undefined, name?: string) {
    const named = namespace || this.#shared.resource.scope === 'Cluster';
    const partition = named && this.#shared.partitionFor(namespace);
    if (partition) return partition;
    const fault = named ? `it does not watch the namespace "${namespace}"` : 'no namespace was given';
    throw new TypeError(`${this.name} cannot ${name === undefined ? 'list' : `read "${name}"`}: ${fault}`);
  }

  #checkSynced(): void {
    if (this.#shared.listed) return;
    const { stoppedAs, failure } = this.#shared;
    if (stoppedAs === 'stopped') throw new Error(`${this.name} has been stopped`);
    const cause = stoppedAs instanceof Error ? stoppedAs : failure;
    const checkpoint = this.#isLeaderOnly() ? 'afterLeaderCacheSync on, within a term' : 'afterCacheSync on';
    const why = cause?.message ?? `read it from ${checkpoint}, or await its whenReady()`;
    throw new Error(`${this.name} has not synced: ${why}`, { cause });
  }
}
