import type { Frozen, KubeObject, ManagedFieldsEntry, Namespaces, ObjectKey } from '@keelson/client';
import { formatKey, nameSelector } from '@keelson/client/internal';
import { onAbort, type Prerequisite } from '@keelson/lifecycle';
import type { Namespace } from './hold-up.js';
import { InformerView } from './informer-view.js';
import type { Informer, InformerHandler, SubscribeOptions } from './informer.js';
import { isShown } from './omitted.js';
import { shardOfSlot, slotOfKey, type ShardCatchUp } from './sharding.js';
import type { SharedInformer } from './shared-informer.js';

/** `leaving` is readable until the passes in it have ended. An optional kind that is absent is `unwatched` everywhere. */
export type NamespaceState = 'syncing' | 'behind' | 'current' | 'leaving' | 'unwatched';

/** An informer as a controller needs it: namespace by namespace, so that one in trouble holds up only its own keys. */
export class ControllerView {
  readonly informer: Informer;
  /** Empty for the operator's own cluster. */
  readonly cluster: string;
  /** Present in the run of one shard. */
  readonly #shard: ShardCatchUp | undefined;
  readonly #shared: SharedInformer;
  readonly #readsOneShard: boolean;

  private constructor(
    informer: Informer,
    { shared, cluster }: { shared: SharedInformer; cluster: string },
    shard?: ShardCatchUp,
    alone = false,
  ) {
    this.informer = (informer as InformerView).reading(alone ? shard : 'stored');
    this.cluster = cluster;
    this.#shared = shared;
    this.#shard = shard;
    this.#readsOneShard = alone;
  }

  /** Nothing for a value that is no informer. */
  static of(value: unknown): ControllerView | undefined {
    const parts = InformerView.partsOf(value);
    return parts && new ControllerView(value as Informer, parts);
  }

  /** For the run of one shard. With `alone`, it has only that shard's objects, as a controller needs of its own kind. */
  inShard(term: object, { alone = false } = {}): ControllerView {
    const shared = this.#shared;
    const shard = shared.settings.sharding.terms.get(term);
    if (!shard) throw new Error("the shard's term has ended");
    return new ControllerView(this.informer, { shared, cluster: this.cluster }, shard, alone);
  }

  get isSharded(): boolean {
    return Boolean(this.#shared.filter);
  }

  /** For any object of the kind, such as one that was read from the server. */
  has(object: Frozen<KubeObject>): boolean {
    return !this.#readsOneShard || this.#shared.filter!.isIn(this.#shard!.shard, object as KubeObject);
  }

  /** Whether the owner of a child would be in this shard, going by the child's label. With none, it is in the first. */
  hasOwnerOf(child: Frozen<KubeObject>): boolean {
    const { index = 0, count = 1 } = this.#shard?.shard ?? {};
    const slot = this.#shard && this.#shared.settings.sharding.labelledSlotOf(child as KubeObject);
    return shardOfSlot(slot ?? 0, count) === index;
  }

  /** What puts an object's children into its shard. */
  labelsFor(object: Frozen<KubeObject>): Record<string, string> | undefined {
    return this.#shared.filter?.labelsFor(object as KubeObject);
  }

  /** Asks the server if it has to. Nothing if there is no such object. */
  async shardOf(key: ObjectKey): Promise<number | undefined> {
    const { filter, resource, definition, settings } = this.#shared;
    const { client, sharding } = settings;
    if (filter!.goesByName) return shardOfSlot(slotOfKey(formatKey(key)), sharding.count);
    const stored = this.#shared.partitionFor(key.namespace)?.deltas.store.table.objects.find(key);
    const options = {
      namespace: key.namespace,
      fieldSelector: nameSelector(key.name),
      metadataOnly: definition.metadataOnly,
    };
    const object = stored ?? (await client.list(resource, options)).items[0];
    return object && shardOfSlot(filter!.slotOf(object), sharding.count);
  }

  get resource() {
    return this.#shared.resource;
  }

  get namespaces(): Namespaces {
    return this.#shared.definition.namespaces;
  }

  get isServed(): boolean {
    return this.#shared.run?.kind.type === 'served';
  }

  /** Ready when each namespace is current or in trouble. */
  get usable(): Prerequisite {
    return { ...this.#shared.prerequisite('current', 'healthy'), stage: this.informer.stage };
  }

  stateOf(namespace: Namespace): NamespaceState {
    const { run, selected } = this.#shared;
    if (!run || run.kind.type === 'unknown') return 'syncing';
    if (run.kind.type !== 'served') return 'unwatched';
    const membership = namespace && selected?.stateOf(namespace);
    const partition = this.#shared.partitionFor(namespace);
    if (membership === 'leaving') return 'leaving';
    if (!partition) return membership ? 'syncing' : 'unwatched';
    const isCurrent = this.#shard ? partition.isCurrentFor(this.#shard) : partition.hasReached('current');
    return isCurrent ? 'current' : partition.readable ? 'behind' : 'syncing';
  }

  watches(namespace: Namespace): boolean {
    return !this.isServed || this.#shared.partitionFor(namespace) !== undefined;
  }

  canRead(namespace: Namespace): boolean {
    return this.#shared.partitionFor(namespace)?.readable ?? false;
  }

  /** The entries of `fieldManagers` on a cached object that has an owner, or nothing if they are not known. */
  managedFieldsOf(object: Frozen<KubeObject>): Frozen<ManagedFieldsEntry[]> | undefined {
    return this.#shared.transformer.managedFieldsOf(object as KubeObject);
  }

  /** An index that lasts until the signal aborts. A look-up covers one namespace, or all that can be read. */
  index(indexer: (object: KubeObject) => string | readonly string[] | undefined, signal: AbortSignal) {
    const shared = this.#shared;
    const valuesOf = (object: KubeObject) => [indexer(object) ?? []].flat();
    onAbort(signal, shared.addIndex(valuesOf));
    return (value: string, namespace: Namespace): KubeObject[] => {
      const partitions = namespace ? [shared.partitionFor(namespace) ?? []].flat() : shared.partitions;
      const found = partitions.flatMap(({ readable, deltas }) =>
        readable ? deltas.store.table.lookUp(valuesOf, value) : [],
      );
      return namespace ? found.filter(({ metadata }) => metadata.namespace === namespace) : found;
    };
  }

  /** Those of every namespace that can be read. */
  objects(): KubeObject[] {
    return this.#shared.readable.flatMap(({ deltas }) =>
      deltas.store.table.objects.all().filter((object) => isShown(object) && this.has(object)),
    );
  }

  get troubled(): Iterable<{ readonly namespace: Namespace; readonly trouble: Error | undefined }> {
    return this.#shared.run?.partitions.troubled ?? [];
  }

  /** `drain` is awaited before a namespace's objects are dropped. Returns the undo. */
  listen(onChange: (namespace: Namespace) => void, drain: (namespace: string) => Promise<void>): () => void {
    const undos = [this.#shared.onChange(onChange), this.#shared.selected?.listen({ onLeaving: drain })];
    return () => undos.forEach((undo) => undo?.());
  }

  /** Unlike a user's handler, this one hears of the namespaces that have synced while another has not. */
  subscribe(
    handler: InformerHandler<KubeObject>,
    { replays = false, ...options }: SubscribeOptions<KubeObject> & { readonly replays?: boolean } = {},
  ) {
    // A shard's run queues each of its own objects as it begins, so it need not go through the other shards' or kinds'.
    const initially = this.#shard && ((object: KubeObject) => (this.#readsOneShard ? this.has(object) : replays));
    const [subscriber, unsubscribe] = this.#shared.subscribers.add(
      (event) => this.has(event.object) && handler(event),
      {
        ...options,
        initially,
        onLeft: (object) => this.has(object) && options.onLeft?.(object),
      },
    );
    if (this.#shared.run) void subscriber.resume();
    return { unsubscribe, isSynced: () => subscriber.synced };
  }

  /**
   * Reads what writes of unknown outcome have done, and returns a promise only if there are any. In the pass's own
   * namespace that must succeed. Elsewhere it gets a moment, after which the pass goes on without it.
   */
  resolveUnknownOutcomes(namespace: Namespace, signal: AbortSignal): Promise<unknown> | undefined {
    const inDoubt = this.#shared.run?.partitions.inDoubt;
    if (!inDoubt?.size) return undefined;
    const own = this.#shared.partitionFor(namespace);
    return Promise.all(
      [...inDoubt].map((each) => (each === own ? each.unknown.resolve(signal) : each.unknown.tryBriefly(signal))),
    );
  }
}
