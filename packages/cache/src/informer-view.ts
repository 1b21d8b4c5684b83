import type { Frozen, KubeObject, LabelSelector, ManagedFieldsEntry, ObjectKey } from '@keelson/client';
import { formatKey, scopedKey, withoutSecrets } from '@keelson/client/internal';
import type { Setback } from '@keelson/lifecycle';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import { CacheBehindError, InvalidObjectError } from './errors.js';
import type { Index, Indexer, Informer, InformerHandler, Subscription } from './informer.js';
import { isShown } from './omitted.js';
import { labelMatcher } from './selectors.js';
import type { SharedInformer } from './shared-informer.js';
import type { StrictReads } from './strict-reads.js';
import type { IndexValues } from './table.js';

/** The index value of an object that the indexer threw on. */
const THREW = Symbol('the indexer threw');

/** What users hold of an informer: its reads and subscriptions, and none of its controls. */
export class InformerView implements Informer {
  readonly name: string;
  readonly #shared: SharedInformer;
  readonly #strict: StrictReads;
  readonly #isLeaderOnly: () => boolean;
  readonly #indexNames = new Set<string>();

  constructor(shared: SharedInformer, strict: StrictReads, isLeaderOnly: () => boolean) {
    this.#strict = strict;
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
    const { resource, intake } = this.#shared;
    const object = table.objects.find(scopedKey(resource, key));
    if (this.#strict.apply) this.#checkStrictly((omitted) => omitted === object);
    if (!isShown(object)) return undefined;
    const reason = intake.foundInvalid(object);
    if (reason) throw new InvalidObjectError(resource.kind, object, reason);
    return object;
  }

  whyInvalid(object: Frozen<KubeObject>): string | undefined {
    return this.#shared.intake.whyInvalid(object as KubeObject);
  }

  managedFieldsOf(object: Frozen<KubeObject>): Frozen<ManagedFieldsEntry[]> | undefined {
    return this.#shared.intake.managedFieldsOf(object as KubeObject);
  }

  list(filter: { namespace?: string; labelSelector?: LabelSelector } = {}): Frozen<KubeObject>[] {
    checkOptions(`${this.name}.list`, filter, { namespace: option.text, labelSelector: option.any });
    this.#checkSynced();
    const { namespace, labelSelector } = filter;
    const partitions = namespace ? [this.#partitionFor(namespace)] : this.#shared.partitions;
    if (this.#strict.apply) this.#checkStrictly(({ metadata }) => !namespace || metadata.namespace === namespace);
    const objects = partitions.map(({ mirror: { store } }) => {
      const stored = namespace ? store.table.objects.within(namespace) : store.table.objects.all();
      return store.table.omitted.size > 0 ? stored.filter(isShown) : stored;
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
      } catch (thrown) {
        const { problems, resource } = this.#shared;
        if (key) problems.add(key, `left out of the index "${name}"`, withoutSecrets(thrown, resource));
        return [THREW];
      }
    };
    const stores = this.#shared.partitions.map(({ mirror }) => mirror.store);
    for (const store of stores) store.addIndex(valuesOf);
    const lookUp = (value: unknown) => stores.flatMap(({ table }) => table.lookUp(valuesOf, value));
    let removed = false;
    return {
      get: (value) => {
        this.#checkSynced();
        if (removed) throw new Error(`the index "${name}" of ${this.name} has been removed`);
        if (this.#strict.apply) {
          this.#checkStrictly();
          const [missing] = lookUp(THREW);
          if (missing) this.#refuseIncomplete(`the index "${name}" of ${this.name}`, missing, 'its indexer threw');
        }
        return lookUp(value);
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
    const check = () => this.#strict.apply && this.#shared.listed && this.#checkStrictly();
    check();
    const [subscriber, unsubscribe] = this.#shared.subscribers.add(handler, options.resyncMs);
    return Object.defineProperties(unsubscribe, {
      synced: { get: () => subscriber.synced },
      whenSynced: { value: (signal?: AbortSignal) => subscriber.whenSynced(signal).then(() => void check()) },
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
    throw new (this.#shared.running ? CacheBehindError : Error)(`${this.name} has not synced: ${why}`, { cause });
  }

  /** `isRead` tells whether an object that is missing would have been part of this read. */
  #checkStrictly(isRead: (omitted: KubeObject) => boolean = () => true): void {
    const { behind, partitions } = this.#shared;
    if (behind) {
      const cause = behind.failure ?? this.#shared.failure;
      const message = `${this.name} has not caught up with the last leader${cause ? `: ${cause.message}` : ''}`;
      this.#strict.refuse(new CacheBehindError(message, { cause }));
    }
    const missing = partitions.flatMap(({ mirror }) => [...mirror.store.table.omitted]).find(isRead);
    if (missing) this.#refuseIncomplete(this.name, missing, missing.error.message);
  }

  #refuseIncomplete(what: string, { metadata }: KubeObject, why: string): never {
    this.#strict.refuse(new Error(`${what} is incomplete, as it lacks ${formatKey(metadata)}: ${why}`));
  }
}
