import type { Frozen, KubeObject, ManagedFieldsEntry, Namespaces } from '@keelson/client';
import { onAbort, type Prerequisite } from '@keelson/lifecycle';
import type { Namespace } from './hold-up.js';
import { InformerView } from './informer-view.js';
import type { Informer, InformerHandler, SubscribeOptions } from './informer.js';
import { isShown } from './omitted.js';
import type { SharedInformer } from './shared-informer.js';

/** `leaving` is readable until the passes in it have ended. An optional kind that is absent is `unwatched` everywhere. */
export type NamespaceState = 'syncing' | 'behind' | 'current' | 'leaving' | 'unwatched';

/** An informer as a controller needs it: namespace by namespace, so that one in trouble holds up only its own keys. */
export class ControllerView {
  readonly informer: Informer;
  /** Empty for the operator's own cluster. */
  readonly cluster: string;
  readonly #shared: SharedInformer;

  private constructor(informer: Informer, { shared, cluster }: { shared: SharedInformer; cluster: string }) {
    this.informer = informer;
    this.cluster = cluster;
    this.#shared = shared;
  }

  /** Nothing for a value that is no informer. */
  static of(value: unknown): ControllerView | undefined {
    const parts = InformerView.partsOf(value);
    return parts && new ControllerView(value as Informer, parts);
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
    return partition.hasReached('current') ? 'current' : partition.readable ? 'behind' : 'syncing';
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
  index(indexer: (object: KubeObject) => string | undefined, signal: AbortSignal) {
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
    return this.#shared.readable.flatMap(({ deltas }) => deltas.store.table.objects.all().filter(isShown));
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
  subscribe(handler: InformerHandler<KubeObject>, options: SubscribeOptions<KubeObject> = {}) {
    const [subscriber, unsubscribe] = this.#shared.subscribers.add(handler, options);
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
