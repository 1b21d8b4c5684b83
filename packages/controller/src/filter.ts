import type { Informer, InformerEvent } from '@keelson/cache';
import type { Frozen, KubeObject } from '@keelson/client';
import type { Predicate } from './options.js';

/** What a filter gets as `previous`. An object that was invalid was never acted on, so once mended it counts as new. */
export function previousOf(informer: Informer, event: InformerEvent<KubeObject>): Frozen<KubeObject> | undefined {
  return event.type === 'updated' && !informer.whyInvalid(event.previous) ? event.previous : undefined;
}

export function beginsDeletion(event: InformerEvent<KubeObject>): boolean {
  const before = event.type === 'updated' ? event.previous.metadata.deletionTimestamp : undefined;
  return event.type !== 'resync' && event.object.metadata.deletionTimestamp !== before;
}

/** A controller's `filter`, and the objects that it has ever let through. No other is this controller's business. */
export class Filter {
  readonly #predicate: Predicate<KubeObject> | undefined;
  readonly #informer: Informer;
  /** By UID. An invalid object that the filter cannot judge is let through until it changes, so that its owner is told. */
  readonly #admitted = new Map<string, 'for good' | 'while invalid'>();

  constructor(predicate: Predicate<KubeObject> | undefined, informer: Informer) {
    this.#predicate = predicate;
    this.#informer = informer;
  }

  /** Whether an add or an update is worth a pass. */
  admit(event: InformerEvent<KubeObject>): boolean {
    if (!this.#predicate) return true;
    const { uid } = event.object.metadata;
    if (this.#admitted.get(uid) === 'while invalid') this.#admitted.delete(uid);
    try {
      if (!this.#predicate(event.object, previousOf(this.#informer, event))) return false;
      this.#admitted.set(uid, 'for good');
    } catch (error) {
      if (!this.#informer.whyInvalid(event.object)) throw error;
      if (!this.#admitted.has(uid)) this.#admitted.set(uid, 'while invalid');
    }
    return true;
  }

  hasAdmitted({ metadata }: Frozen<KubeObject>): boolean {
    return !this.#predicate || this.#admitted.has(metadata.uid);
  }

  forget({ metadata }: Frozen<KubeObject>): void {
    this.#admitted.delete(metadata.uid);
  }
}
