import type { KubeObject, ObjectKey } from '@keelson/client';
import { formatKey, hasReached } from '@keelson/client/internal';
import { Recent } from './recent.js';
import { Table, type IndexValues } from './table.js';

/** What this process knows about one key that the watch has yet to deliver. */
interface Pending {
  /** What the watch last said. */
  watched: KubeObject | undefined;
  /** The newest reply. No object means that it is not, or no longer, within the informer's selectors. */
  reply?: { readonly version: string; readonly object: KubeObject | undefined };
  /** UIDs that are known to be deleted. A delete's reply has no version to wait for. */
  gone: string[];
  learnedAt: number;
}

/**
 * The objects of one watch, overlaid with the replies to this process's writes. The table holds what readers see;
 * where that differs from what the watch has said, the watch's word is kept aside until it catches up.
 */
export class Store {
  table = new Table();
  /** The watch has delivered everything up to this version. */
  version = '0';
  /** The table that a list in progress is filling. */
  #next: Table | undefined;
  readonly #pending = new Map<string, Pending>();
  /** The event of a delete often overtakes its reply, and a tombstone set after it would never be cleared. */
  readonly #deleted = new Recent<true>();
  /** Cleared tombstones, by UID. The event that cleared one may only have meant that its object left the selector. */
  readonly #cleared = new Recent<{ key: string; learnedAt: number }>();

  get pendingCount(): number {
    return this.#pending.size;
  }

  hasPendingSince(time: number): boolean {
    for (const { learnedAt } of this.#pending.values()) if (learnedAt < time) return true;
    return false;
  }

  watched(key: ObjectKey): KubeObject | undefined {
    const pending = this.#pending.size > 0 && this.#pending.get(formatKey(key));
    return pending ? pending.watched : this.table.objects.find(key);
  }

  allWatched(): KubeObject[] {
    const { objects } = this.table;
    if (this.#pending.size === 0) return objects.all();
    const overlaid = new Set([...this.#pending.keys()].map((key) => objects.get(key)));
    const keptAside = [...this.#pending.values()].flatMap(({ watched }) => watched ?? []);
    return keptAside.concat(objects.all().filter((object) => !overlaid.has(object)));
  }

  /** Records a watch event. `deletedUid` comes with the removal of an object. */
  observe(key: string, object: KubeObject | undefined, version: string, deletedUid?: string): void {
    this.version = version;
    if (deletedUid) this.#deleted.set(deletedUid, true);
    if (object && !this.#cleared.empty && !this.table.objects.has(key))
      this.#restoreTombstone(key, object.metadata.uid);
    const pending = this.#pending.size > 0 && this.#pending.get(key);
    if (!pending) return this.table.put(key, object);
    pending.watched = object;
    this.#settle(key, pending);
  }

  /** Adds or drops an object of a slot that comes or goes. It says nothing of how far the watch has got. */
  load(key: string, object: KubeObject | undefined): void {
    const pending = this.#pending.get(key);
    if (!pending) return this.table.put(key, object);
    pending.watched = object;
    this.#settle(key, pending);
  }

  /** The newest version that a reply has shown and the watch has not. Nothing while a deletion, which has none, is due too. */
  get newestPending(): string | undefined {
    let newest = this.version;
    for (const { reply, gone } of this.#pending.values()) {
      if (gone.length > 0) return undefined;
      if (reply && hasReached(reply.version, newest)) newest = reply.version;
    }
    return newest;
  }

  /** Nothing has changed between the last event and `version`. */
  advance(version: string): void {
    if (hasReached(version, this.version)) this.version = version;
    for (const [key, pending] of this.#pending) this.#settle(key, pending);
  }

  /** Whether a reply of this version would tell anything new. */
  isBehind(key: string, version: string): boolean {
    return (
      !hasReached(this.#pending.get(key)?.reply?.version ?? this.version, version) && !hasReached(this.version, version)
    );
  }

  overlay(key: string, object: KubeObject | undefined, version: string, now: number): void {
    if (!this.isBehind(key, version)) return;
    const pending = this.#pendingAt(key, now);
    pending.reply = { version, object };
    this.#settle(key, pending);
  }

  addTombstone(key: string, uid: string, now: number): void {
    this.#settle(key, this.#mark(key, uid, now));
  }

  /** The watched state is known to hold everything that was learned before `time`. */
  forgetBefore(time: number): void {
    for (const [key, pending] of this.#pending) {
      if (pending.learnedAt >= time) continue;
      this.#pending.delete(key);
      this.table.put(key, pending.watched);
    }
  }

  /** Returns an empty table with the same indexes. Readers see nothing of it until `replace`. */
  prepare(): Table {
    return (this.#next = new Table(this.table.indexes));
  }

  discard(): void {
    this.#next = undefined;
  }

  /** Swaps in a whole list, which was asked for at `listedAt`. */
  replace(next: Table, version: string, listedAt: number): void {
    this.table = next;
    this.#next = undefined;
    this.version = version;
    // After a restore of etcd, objects that were deleted can be back.
    this.#deleted.take();
    for (const [uid, { key, learnedAt }] of this.#cleared.take()) {
      if (learnedAt >= listedAt && next.objects.get(key)?.metadata.uid === uid) this.#mark(key, uid, learnedAt);
    }
    for (const [key, pending] of this.#pending) {
      const before = pending.watched?.metadata.uid;
      pending.watched = next.objects.get(key);
      if (before && before !== pending.watched?.metadata.uid) this.#deleted.set(before, true);
      if (pending.learnedAt < listedAt) this.#pending.delete(key);
      else this.#settle(key, pending);
    }
  }

  addIndex(index: IndexValues): void {
    this.table.addIndex(index);
    this.#next?.addIndex(index);
  }

  removeIndex(index: IndexValues): void {
    this.table.removeIndex(index);
    this.#next?.removeIndex(index);
  }

  #pendingAt(key: string, learnedAt: number): Pending {
    const pending = this.#pending.get(key) ?? { watched: this.table.objects.get(key), gone: [], learnedAt };
    pending.learnedAt = Math.max(pending.learnedAt, learnedAt);
    this.#pending.set(key, pending);
    return pending;
  }

  #mark(key: string, uid: string, learnedAt: number): Pending {
    const pending = this.#pendingAt(key, learnedAt);
    if (!pending.gone.includes(uid)) pending.gone.push(uid);
    return pending;
  }

  #restoreTombstone(key: string, uid: string): void {
    const cleared = this.#cleared.get(uid);
    if (cleared) this.#mark(key, uid, cleared.learnedAt);
  }

  /** Drops what the watch has caught up with, and shows the newest of what is left. */
  #settle(key: string, pending: Pending): void {
    if (pending.reply && hasReached(this.version, pending.reply.version)) pending.reply = undefined;
    const newest = pending.reply ? pending.reply.object : pending.watched;
    if (newest) this.#restoreTombstone(key, newest.metadata.uid);
    pending.gone = pending.gone.filter((uid) => {
      const needed = uid === newest?.metadata.uid || !this.#deleted.get(uid);
      if (!needed) this.#cleared.set(uid, { key, learnedAt: pending.learnedAt });
      return needed;
    });
    this.table.put(key, newest && pending.gone.includes(newest.metadata.uid) ? undefined : newest);
    if (!pending.reply && pending.gone.length === 0) this.#pending.delete(key);
  }
}
