import type { Frozen, KubeObject } from '@keelson/client';
import type { InformerEvent } from './informer.js';

/** `left` goes to a subscription's `onLeft`, and all others to its handler. */
export type Event = InformerEvent<KubeObject> | { readonly type: 'left'; readonly object: Frozen<KubeObject> };

/** Beyond this many events, an object that came and went unseen is left out altogether. */
const EXACT_EVENTS = 10_000;

/**
 * The events that a busy handler has yet to get. Updates of one object fold into one, so the backlog never outgrows the
 * cache by more than a constant. Each object's events stay in order.
 */
export class Backlog {
  readonly #byKey = new Map<string, Event[]>();
  /** Kept between calls: a new iterator would first have to step over every entry taken so far. */
  #cursor: MapIterator<[string, Event[]]> | undefined;
  #events = 0;

  get size(): number {
    return this.#byKey.size;
  }

  add(key: string, event: Event): void {
    const events = this.#byKey.get(key) ?? [];
    this.#events -= events.length;
    const last = events.at(-1);
    if (event.type === 'updated' && last && last.type !== 'deleted') {
      events[events.length - 1] = { ...last, object: event.object };
    } else if (event.type === 'deleted' && last?.type === 'added' && this.#events >= EXACT_EVENTS) {
      events.pop();
    } else {
      events.push(event);
    }
    this.#events += events.length;
    if (events.length > 0) this.#byKey.set(key, events);
    else this.#byKey.delete(key);
  }

  /** All the events of the object that has waited longest. */
  take(): Event[] | undefined {
    if (this.#byKey.size === 0) return (this.#cursor = undefined);
    const [key, events] = (this.#cursor ??= this.#byKey.entries()).next().value!;
    this.#byKey.delete(key);
    this.#events -= events.length;
    return events;
  }
}
