import { resourceName, scopedKey, type Write, type WriteObserver } from '@keelson/client/internal';
import type { Partition } from './partition.js';
import type { SharedInformer } from './shared-informer.js';

/** The overlay of one partition. Only a watch that is far behind, or dead, lets it grow this large. */
const MAX_PENDING = 50_000;

/** Shows each write to the informers of its resource, and remembers which resources had one with no definite answer. */
export class WriteLedger {
  readonly #informers: () => readonly SharedInformer[];
  readonly #inFlight = new Map<string, number>();
  readonly #unanswered = new Set<string>();

  constructor(informers: () => readonly SharedInformer[]) {
    this.#informers = informers;
  }

  /** Whether every write to the resource since `forget` is known to have landed or not. */
  isDefinite(resource: string): boolean {
    return !this.#unanswered.has(resource) && !this.#inFlight.get(resource);
  }

  forget(): void {
    this.#unanswered.clear();
  }

  readonly observe: WriteObserver = (write) => {
    const resource = resourceName(write.resource);
    const seen = new Map<Partition, string | undefined>();
    for (const partition of this.#partitionsOf(write)) {
      const { store } = partition.deltas;
      if (store.pendingCount >= MAX_PENDING) {
        throw new Error(
          `cannot write ${resource}: ${MAX_PENDING} earlier writes have yet to show in the cache's watch`,
        );
      }
      const { name, namespace } = write;
      if (write.verb !== 'delete' || !name) continue;
      seen.set(partition, store.table.objects.find(scopedKey(write.resource, { namespace, name }))?.metadata.uid);
    }
    this.#count(resource, 1);
    return (outcome) => {
      this.#count(resource, -1);
      if (outcome.type === 'unknown') this.#unanswered.add(resource);
      // Looked up again: an informer that has started meanwhile may have listed before the write landed.
      for (const partition of this.#partitionsOf(write)) partition.record(write, outcome, seen.get(partition));
    };
  };

  #count(resource: string, change: number): void {
    const count = (this.#inFlight.get(resource) ?? 0) + change;
    if (count > 0) this.#inFlight.set(resource, count);
    else this.#inFlight.delete(resource);
  }

  #partitionsOf({ resource: { group, plural }, namespace }: Write): Partition[] {
    const partitions = [];
    for (const informer of this.#informers()) {
      const { resource } = informer;
      const partition = resource.plural === plural && resource.group === group && informer.partitionFor(namespace);
      if (partition) partitions.push(partition);
    }
    return partitions;
  }
}
