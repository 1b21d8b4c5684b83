import type { KubeObject, WatchEvent } from '@keelson/client';
import { createPacer, formatKey, hasReached, parseKey } from '@keelson/client/internal';
import { Objects } from './objects.js';
import type { Transformer } from './transformer.js';
import { lastShown, Omitted } from './omitted.js';
import type { Problems } from './problems.js';
import { Store } from './store.js';
import type { Emit, Subscribers } from './subscribers.js';
import type { IndexValues } from './table.js';
import { Tally, type Watermark } from './watermark.js';

export interface DeltaHost {
  readonly transformer: Transformer;
  readonly problems: Problems;
  readonly subscribers: Subscribers;
  readonly indexes: Iterable<IndexValues>;
  /** What the handlers know of these objects from an earlier run. */
  readonly lastSeen: Objects | undefined;
  /** Set with each object that a list brings. */
  readonly progress: { made: boolean };
}

export interface Listing {
  add(object: KubeObject): void;
  /** Replaces the store in one step, calls `onSwap`, and then tells the handlers what changed. */
  commit(version: string, listedAt: number, onSwap: () => void): Promise<void>;
}

/** Turns lists and watch events into the state of a store, and into exact events for handlers. */
export class DeltaProcessor {
  readonly store = new Store();
  readonly #host: Omit<DeltaHost, 'lastSeen'>;
  /** Present until the store has been announced. Till then the handlers hear nothing. */
  #lastSeen: Objects | undefined;

  constructor({ lastSeen, ...host }: DeltaHost) {
    this.#host = host;
    this.#lastSeen = lastSeen ?? new Objects();
    for (const index of host.indexes) this.store.addIndex(index);
  }

  /** Tells the handlers how the store differs from what they last saw. No event may be applied meanwhile. */
  async announce(): Promise<void> {
    const { store } = this;
    const lastSeen = this.#lastSeen!;
    this.#lastSeen = undefined;
    await this.#host.subscribers.batch(async (emit) => {
      const gone = lastSeen.all().filter(({ metadata }) => !store.watched(metadata));
      await emitChanges(emit, gone, store.allWatched(), ({ metadata }) => lastSeen.find(metadata));
    });
  }

  /** For when it has stopped. */
  seenByHandlers(): Objects {
    this.store.forgetBefore(Infinity);
    return this.#lastSeen ?? this.store.table.objects;
  }

  knows(key: string): boolean {
    return this.store.table.objects.has(key) || this.store.watched(parseKey(key)) !== undefined;
  }

  apply(event: WatchEvent<KubeObject>): void {
    const { store } = this;
    if (event.type === 'BOOKMARK') return store.advance(event.resourceVersion);
    const { metadata } = event.object;
    const { uid, resourceVersion } = metadata;
    const key = formatKey(metadata);
    const previous = store.watched(metadata);
    const shown = store.pendingCount > 0 ? store.table.objects.find(metadata) : previous;
    const hadProblem = this.#host.problems.clear(key);
    const object = this.#take(event.object, previous, shown);
    if (event.type !== 'DELETED') {
      this.reportFlaw(key, object);
      store.observe(key, object, resourceVersion);
      // The echo of this process's own write changes nothing in the table.
      if (hadProblem) store.table.recheck(key);
      return emitChange(this.#host.subscribers.emit, key, previous, object);
    }
    store.observe(key, undefined, resourceVersion, uid);
    emitChange(this.#host.subscribers.emit, key, previous?.metadata.uid === uid ? object : previous, undefined);
  }

  /** No event may be applied until the listing is committed or dropped. A dropped one changes nothing. */
  beginListing(): Listing {
    const { store } = this;
    const next = store.prepare();
    let sibling: KubeObject | undefined;
    return {
      add: (raw) => {
        const key = formatKey(raw.metadata);
        const previous = store.watched(raw.metadata) ?? this.#lastSeen?.find(raw.metadata);
        this.#host.progress.made = true;
        sibling = this.#take(raw, previous, previous ?? sibling);
        if (sibling !== previous) this.#host.problems.clear(key);
        this.reportFlaw(key, sibling);
        next.put(key, sibling);
      },
      commit: async (version, listedAt, onSwap) => {
        const pacer = createPacer();
        const gone: KubeObject[] = [];
        for (const object of store.allWatched()) {
          if (pacer.due()) await pacer.rest();
          if (next.objects.find(object.metadata)) continue;
          gone.push(object);
          this.#host.problems.clear(formatKey(object.metadata));
        }
        const listed = next.objects.all();
        const before = new Array<KubeObject | undefined>(listed.length);
        for (const [at, { metadata }] of listed.entries()) {
          before[at] = store.watched(metadata);
          if (pacer.due()) await pacer.rest();
        }
        store.replace(next, version, listedAt);
        onSwap();
        if (this.#lastSeen) return;
        await this.#host.subscribers.batch((emit) => emitChanges(emit, gone, listed, (_, at) => before[at]));
      },
    };
  }

  /** Absent while the watch has yet to deliver a write of this process, or the count would be wrong. */
  watermark(): Watermark | undefined {
    if (this.store.pendingCount > 0) return undefined;
    const tally = new Tally();
    for (const object of this.store.table.objects.all()) tally.add(object);
    return tally.at(this.store.version);
  }

  /** Whether the watched state is the one that the mark sums up, though the watch has not reached its version. */
  equals({ newest, count }: Watermark): boolean {
    const { store } = this;
    if (!hasReached(store.version, newest)) return false;
    return count === (store.pendingCount > 0 ? store.allWatched().length : store.table.objects.size);
  }

  /** Names an object that is invalid or omitted in the status. */
  reportFlaw(key: string, object: KubeObject): void {
    const { transformer, problems } = this.#host;
    const invalid = transformer.foundInvalid(object);
    if (object instanceof Omitted) problems.add(key, 'left out', object.error);
    else if (invalid) problems.add(key, invalid);
  }

  #take(raw: KubeObject, previous: KubeObject | undefined, like: KubeObject | undefined): KubeObject {
    const object = this.#host.transformer.take(raw, like);
    if (object instanceof Omitted && previous?.metadata.uid === object.metadata.uid)
      object.lastShown = lastShown(previous);
    return object;
  }
}

async function emitChanges(
  emit: Emit,
  gone: readonly KubeObject[],
  present: readonly KubeObject[],
  previousOf: (object: KubeObject, at: number) => KubeObject | undefined,
): Promise<void> {
  const pacer = createPacer();
  for (const object of gone) {
    emitChange(emit, formatKey(object.metadata), object, undefined);
    if (pacer.due()) await pacer.rest();
  }
  for (const [at, object] of present.entries()) {
    emitChange(emit, formatKey(object.metadata), previousOf(object, at), object);
    if (pacer.due()) await pacer.rest();
  }
}

/** A namesake is another object: the old one is deleted before the new one is added. */
function emitChange(emit: Emit, key: string, before: KubeObject | undefined, after: KubeObject | undefined): void {
  const previous = lastShown(before);
  const object = lastShown(after);
  if (previous === object) return;
  if (previous && previous.metadata.uid === object?.metadata.uid)
    return emit(key, { type: 'updated', object, previous });
  if (previous) emit(key, { type: 'deleted', object: previous });
  if (object) emit(key, { type: 'added', object });
}
