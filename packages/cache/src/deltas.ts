import type { KubeObject, WatchEvent } from '@keelson/client';
import { createPacer, formatKey, hasReached, parseKey } from '@keelson/client/internal';
import { Objects } from './objects.js';
import type { Transformer } from './transformer.js';
import { lastShown, Omitted } from './omitted.js';
import type { Problems } from './problems.js';
import type { ShardFilter } from './shard-filter.js';
import { Store } from './store.js';
import { StoredSlots } from './stored-slots.js';
import type { Emit, Subscribers } from './subscribers.js';
import type { IndexValues } from './table.js';
import { Tally, type Watermark } from './watermark.js';

export interface DeltaHost {
  readonly transformer: Transformer;
  readonly filter: ShardFilter | undefined;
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
  readonly slots = new StoredSlots();
  /** While a slot is being loaded: the keys that have had an event. */
  touched: Set<string> | undefined;
  /** Of the whole collection, for a store that has only some shards. */
  #whole = new Tally();
  /** The object that was loaded last, with which the next can share what is equal. */
  #loaded: KubeObject | undefined;
  #listing: ReturnType<StoredSlots['claim']> | undefined;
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
    const object = this.take(event.object, previous, shown);
    if (this.#host.filter) this.#count(event.type, key, resourceVersion);
    if (!object) {
      store.observe(key, undefined, resourceVersion, event.type === 'DELETED' ? uid : undefined);
      return emitLeaving(this.#host.subscribers.emit, previous);
    }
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
    const { filter } = this.#host;
    const [whole, moved] = [new Tally(), new Set<KubeObject | undefined>()];
    this.#listing?.end();
    const claim = (this.#listing = filter && this.slots.claim(filter.sharding.wanted));
    let sibling: KubeObject | undefined;
    return {
      add: (raw) => {
        const key = formatKey(raw.metadata);
        const previous = store.watched(raw.metadata) ?? this.#lastSeen?.find(raw.metadata);
        this.#host.progress.made = true;
        if (filter) whole.add(raw);
        const object = this.take(raw, previous, previous ?? sibling);
        if (!object) return void moved.add(previous);
        sibling = object;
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
          if (moved.has(object) || filter?.isWanted(object) === false) moved.add(object);
          else gone.push(object);
          this.#host.problems.clear(formatKey(object.metadata));
        }
        const listed = next.objects.all();
        const before = new Array<KubeObject | undefined>(listed.length);
        for (const [at, { metadata }] of listed.entries()) {
          before[at] = store.watched(metadata);
          if (pacer.due()) await pacer.rest();
        }
        store.replace(next, version, listedAt);
        this.#whole = whole;
        claim?.commit();
        onSwap();
        if (this.#lastSeen) return;
        for (const object of moved) emitLeaving(this.#host.subscribers.emit, object);
        await this.#host.subscribers.batch((emit) => emitChanges(emit, gone, listed, (_, at) => before[at]));
      },
    };
  }

  /** Adds a listed object of a slot that is being loaded. */
  load(raw: KubeObject): void {
    const object = !this.store.watched(raw.metadata) && this.take(raw, undefined, this.#loaded);
    if (!object) return;
    const key = formatKey(object.metadata);
    this.reportFlaw(key, (this.#loaded = object));
    this.store.load(key, object);
    emitChange(this.#host.subscribers.emit, key, undefined, object);
  }

  /** Lets go of the objects of slots that are no longer wanted. */
  async dropUnwanted(filter: ShardFilter): Promise<void> {
    this.slots.keepOnly(filter.sharding.wanted);
    const pacer = createPacer();
    for (const object of this.store.allWatched()) {
      if (pacer.due()) await pacer.rest();
      if (filter.isWanted(object) || this.store.watched(object.metadata) !== object) continue;
      this.store.load(formatKey(object.metadata), undefined);
      this.#host.problems.clear(formatKey(object.metadata));
      emitLeaving(this.#host.subscribers.emit, object);
    }
  }

  /** Absent while the watch has yet to deliver a write of this process, or the count would be wrong. */
  watermark(): Watermark | undefined {
    if (this.store.pendingCount > 0) return undefined;
    if (this.#host.filter) return this.#whole.at(this.store.version);
    const tally = new Tally();
    for (const object of this.store.table.objects.all()) tally.add(object);
    return tally.at(this.store.version);
  }

  /** Whether the watched state is the one that the mark sums up, though the watch has not reached its version. */
  equals({ newest, count }: Watermark): boolean {
    const { store } = this;
    if (!hasReached(store.version, newest)) return false;
    if (this.#host.filter) return count === this.#whole.count;
    return count === (store.pendingCount > 0 ? store.allWatched().length : store.table.objects.size);
  }

  /** Names an object that is invalid or omitted in the status. */
  reportFlaw(key: string, object: KubeObject): void {
    const { transformer, problems } = this.#host;
    const invalid = transformer.foundInvalid(object);
    if (object instanceof Omitted) problems.add(key, 'left out', object.error);
    else if (invalid) problems.add(key, invalid);
  }

  /** Nothing for an object of a shard that this replica does not store. */
  take(raw: KubeObject, previous: KubeObject | undefined, like: KubeObject | undefined): KubeObject | undefined {
    const { transformer, filter } = this.#host;
    const object = filter
      ? filter.admit(raw, (flaw) => transformer.take(raw, like, flaw))
      : transformer.take(raw, like);
    if (object instanceof Omitted && previous?.metadata.uid === object.metadata.uid)
      object.lastShown = lastShown(previous);
    return object;
  }

  #count(type: 'ADDED' | 'MODIFIED' | 'DELETED', key: string, version: string): void {
    this.touched?.add(key);
    this.#whole.newest = version;
    this.#whole.count += type === 'ADDED' ? 1 : type === 'DELETED' ? -1 : 0;
  }
}

function emitLeaving(emit: Emit, stored: KubeObject | undefined): void {
  const object = lastShown(stored);
  if (object) emit(formatKey(object.metadata), { type: 'left', object });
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
