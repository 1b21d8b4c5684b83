import { isDeepStrictEqual } from 'node:util';
import type { Informer, InformerEvent } from '@keelson/cache';
import type { Frozen, KubeObject } from '@keelson/client';
import { refusePromise } from '@keelson/lifecycle/internal';
import type { ControllerOptions, Predicate } from './options.js';
import { recordsOf } from './outside/created-records.js';

/** What a filter gets as `previous`. An object that was invalid was never acted on, so once mended it counts as new. */
export function previousOf(informer: Informer, event: InformerEvent<KubeObject>): Frozen<KubeObject> | undefined {
  return event.type === 'updated' && !informer.whyInvalid(event.previous) ? event.previous : undefined;
}

export function beginsDeletion(event: InformerEvent<KubeObject>): boolean {
  const before = event.type === 'updated' ? event.previous.metadata.deletionTimestamp : undefined;
  return event.type !== 'resync' && event.object.metadata.deletionTimestamp !== before;
}

/** Which objects are a controller's business: those that its `select` takes, and that its `filter` has ever let through. */
export class Filter {
  readonly #predicate: Predicate<KubeObject> | undefined;
  readonly #options: Pick<ControllerOptions<KubeObject>, 'select' | 'paused'>;
  readonly #informer: Informer;
  /** By UID. An invalid object that the filter cannot judge is let through until it changes, so that its owner is told. */
  readonly #admitted = new Map<string, 'for good' | 'while invalid'>();

  constructor(options: ControllerOptions<KubeObject>, informer: Informer) {
    this.#predicate = options.filter;
    this.#options = options;
    this.#informer = informer;
  }

  /** An invalid object that `select` cannot judge is selected, so that its owner is told. */
  selects(object: Frozen<KubeObject>): boolean {
    return !this.#options.select || this.#ask('select', object, true);
  }

  isPaused(object: Frozen<KubeObject>): boolean {
    return Boolean(this.#options.paused) && this.#ask('paused', object, false);
  }

  /** No filter may hide that an object has been selected, let go, paused or resumed, nor a person's answer to `createOnce`. */
  changesRole(event: InformerEvent<KubeObject>): boolean {
    if (event.type !== 'updated') return false;
    const { object, previous } = event;
    return (
      this.selects(object) !== this.selects(previous) ||
      this.isPaused(object) !== this.isPaused(previous) ||
      !isDeepStrictEqual(recordsOf(object), recordsOf(previous))
    );
  }

  /** Whether an add or an update is worth a pass. */
  admit(event: InformerEvent<KubeObject>): boolean {
    if (!this.selects(event.object)) return false;
    if (!this.#predicate) return true;
    const { uid } = event.object.metadata;
    if (this.#admitted.get(uid) === 'while invalid') this.#admitted.delete(uid);
    try {
      const previous = previousOf(this.#informer, event);
      if (!this.#predicate(event.object, previous && this.selects(previous) ? previous : undefined)) return false;
      this.#admitted.set(uid, 'for good');
    } catch (error) {
      if (!this.#informer.whyInvalid(event.object)) throw error;
      if (!this.#admitted.has(uid)) this.#admitted.set(uid, 'while invalid');
    }
    return true;
  }

  hasAdmitted(object: Frozen<KubeObject>): boolean {
    return (!this.#predicate || this.#admitted.has(object.metadata.uid)) && this.selects(object);
  }

  forget({ metadata }: Frozen<KubeObject>): void {
    this.#admitted.delete(metadata.uid);
  }

  #ask(question: 'select' | 'paused', object: Frozen<KubeObject>, ifInvalid: boolean): boolean {
    try {
      return Boolean(refusePromise(question, this.#options[question]!(object)));
    } catch (error) {
      if (this.#informer.whyInvalid(object)) return ifInvalid;
      throw error;
    }
  }
}
