import { resourceName, scopedKey, type Write, type WriteObserver } from '@keelson/client/internal';
import type { Clock } from '@keelson/lifecycle';
import { defer, type Deferred } from '@keelson/lifecycle/internal';
import type { Partition } from './partition.js';
import type { SharedInformer } from './shared-informer.js';

/** The overlay of one partition. Only a watch that is far behind, or dead, lets it grow this large. */
const MAX_PENDING = 50_000;

/** Shows each write to the informers of its resource, and remembers which resources had one with no definite answer. */
export class WriteLedger {
  readonly #informers: () => readonly SharedInformer[];
  readonly #clock: Clock;
  readonly #inFlight = new Set<{ readonly resource: string; answered?: Deferred }>();
  readonly #unansweredAt = new Map<string, number>();
  #forgottenAt = -Infinity;

  constructor(informers: () => readonly SharedInformer[], clock: Clock) {
    this.#clock = clock;
    this.#informers = informers;
  }

  /** Whether every write to the resource since `forget` is known to have landed or not. */
  isDefinite(resource: string): boolean {
    return (
      this.unansweredAt(resource) <= this.#forgottenAt &&
      ![...this.#inFlight].some((write) => write.resource === resource)
    );
  }

  forget(): void {
    this.#forgottenAt = this.#clock.now();
  }

  /** When a write to the resource last got no answer. */
  unansweredAt(resource: string): number {
    return this.#unansweredAt.get(resource) ?? -Infinity;
  }

  /** Resolves when the writes that are in flight now have ended. */
  whenAnswered(): Promise<unknown> {
    return Promise.all([...this.#inFlight].map((write) => (write.answered ??= defer()).promise));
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
    const sent: { readonly resource: string; answered?: Deferred } = { resource };
    this.#inFlight.add(sent);
    return (outcome) => {
      this.#inFlight.delete(sent);
      sent.answered?.resolve();
      if (outcome.type === 'unknown') this.#unansweredAt.set(resource, this.#clock.now());
      // Looked up again: an informer that has started meanwhile may have listed before the write landed.
      for (const partition of this.#partitionsOf(write)) partition.record(write, outcome, seen.get(partition));
    };
  };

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
