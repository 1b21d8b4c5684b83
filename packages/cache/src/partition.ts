import {
  NotFoundError,
  ResourceNotServedError,
  type KubeObject,
  type ObjectKey,
  type Write,
  type WriteOutcome,
} from '@keelson/client';
import { formatKey, hasReached, nameSelector, parseKey, scopedKey } from '@keelson/client/internal';
import { pause } from '@keelson/lifecycle';
import { Mirror, type MirrorHost } from './mirror.js';
import { Reflector, type ReflectorOptions } from './reflector.js';
import { Tally, type Watermark } from './watermark.js';

export interface PartitionOptions extends ReflectorOptions, MirrorHost {
  /** Whether an object is within the selectors, where that can be told without the server. */
  matches(object: KubeObject): boolean | undefined;
}

/** How long a watch gets to deliver what is known to be on its way, before a list settles the matter. */
const WATCH_PATIENCE_MS = 200;
const POLL_MS = 2;
/** Stands among the doubts for writes that no single read can settle, such as a create with `generateName`. */
const ANY_OBJECT = '';
const MAX_NAMED_DOUBTS = 100;

/** One watch of an informer, for one namespace or all, and the ways to make sure that it is not behind. */
export class Partition {
  readonly mirror: Mirror;
  reflector: Reflector;
  readonly #options: PartitionOptions;
  /** When each key was last written with no usable reply. */
  readonly #doubts = new Map<string, number>();

  constructor(options: PartitionOptions) {
    this.#options = options;
    this.mirror = new Mirror(options);
    this.reflector = new Reflector(this.mirror, options);
  }

  get inDoubt(): boolean {
    return this.#doubts.size > 0;
  }

  /** Forgets that it ever synced. */
  reset(keepObjects: boolean): void {
    const { store } = this.mirror;
    this.reflector = new Reflector(this.mirror, this.#options);
    this.#doubts.clear();
    if (keepObjects) store.forgetBefore(Infinity);
    else store.replace(store.prepare(), '0', Infinity);
  }

  /** `uidBefore` is that of the object which readers saw when the write was sent. */
  record(write: Write, outcome: WriteOutcome, uidBefore: string | undefined): void {
    const name = outcome.type === 'stored' ? outcome.name : write.name;
    const key = name ? this.#keyOf({ namespace: write.namespace, name }) : ANY_OBJECT;
    const now = this.#options.clock.now();
    const wasGone = outcome.type === 'refused' && write.verb === 'delete' && outcome.error instanceof NotFoundError;
    if (outcome.type === 'deleted' || wasGone) {
      for (const uid of [uidBefore, outcome.type === 'deleted' && outcome.uid]) {
        if (uid) this.mirror.store.bury(key, uid, now);
      }
    } else if (outcome.type === 'stored' && write.resource.version === this.#options.resource.version) {
      if (!this.mirror.store.isBehind(key, outcome.resourceVersion)) return;
      this.#overlayReply(key, outcome.read({ managedFields: this.#options.selection.managedFields ?? false }));
    } else if (outcome.type !== 'refused') {
      this.#doubt(key);
    }
  }

  /** A list by name needs no right but the informer's own, and lets the server judge the selectors. */
  async refresh({ namespace, name }: ObjectKey, signal: AbortSignal): Promise<void> {
    const { client, resource, selection } = this.#options;
    const key = this.#keyOf({ namespace, name });
    const askedAt = this.#options.clock.now();
    const fieldSelector = [selection.fieldSelector, nameSelector(name)].filter(Boolean).join(',');
    const { items, resourceVersion } = await client.list(resource, { ...selection, namespace, fieldSelector, signal });
    if (items[0]) this.#overlay(key, items[0], items[0].metadata.resourceVersion);
    else this.#overlay(key, undefined, resourceVersion);
    if ((this.#doubts.get(key) ?? Infinity) < askedAt) this.#doubts.delete(key);
  }

  async resolveDoubts(signal: AbortSignal): Promise<void> {
    if (this.#doubts.has(ANY_OBJECT)) return this.confirm(signal);
    const askedAt = this.#options.clock.now();
    try {
      await Promise.all([...this.#doubts.keys()].map((key) => this.refresh(parseKey(key), signal)));
    } catch (error) {
      if (!this.#isGone(error)) throw error;
      this.#dropDoubts(askedAt);
    }
  }

  /** Resolves when the store holds every write that was committed before `since`. `hint` vouches for those. */
  async catchUp(since: number, hint: Watermark | undefined, signal: AbortSignal): Promise<void> {
    if ((this.reflector.listedAt ?? -Infinity) >= since) return;
    if (!hint || !(await this.#reach(hint, signal))) await this.confirm(signal);
  }

  /** Resolves when the store holds every write that was committed before this call. */
  async confirm(signal: AbortSignal): Promise<void> {
    const { client, resource, selection, clock, pageSize } = this.#options;
    const { store } = this.mirror;
    const [askedAt, versionBefore, tally] = [clock.now(), store.version, new Tally()];
    try {
      const options = { ...selection, metadataOnly: true, managedFields: false, pageSize, signal };
      const version = this.reflector.following && (await client.listEach(resource, (item) => tally.add(item), options));
      // A version that went backwards means that etcd was restored.
      const current = version && hasReached(version, versionBefore) && (await this.#reach(tally.at(version), signal));
      if (!current) await this.reflector.relist(signal);
    } catch (error) {
      if (!this.#isGone(error)) throw error;
    }
    store.forgetBefore(askedAt);
    this.#dropDoubts(askedAt);
  }

  /** The state to hand to the next leader, once the watch has delivered this process's own writes. */
  async watermark(signal: AbortSignal): Promise<Watermark | undefined> {
    await this.#patiently(() => this.mirror.store.pendingCount === 0, signal);
    return this.inDoubt || !this.reflector.following ? undefined : this.mirror.watermark();
  }

  #reach(mark: Watermark, signal: AbortSignal): Promise<boolean> {
    return this.#patiently(() => {
      if (!this.reflector.following) return false;
      if (hasReached(this.mirror.store.version, mark.version)) return true;
      if (!this.mirror.equals(mark)) return false;
      // Objects that came and went in between must not be replayed to a cache that counts as caught up.
      this.reflector.skipTo(mark.version);
      return true;
    }, signal);
  }

  async #patiently(done: () => boolean, signal: AbortSignal): Promise<boolean> {
    const { clock } = this.#options;
    const deadline = clock.now() + WATCH_PATIENCE_MS;
    while (!done()) {
      if (signal.aborted || clock.now() >= deadline) return false;
      await pause(POLL_MS, signal, clock);
    }
    return true;
  }

  #overlayReply(key: string, reply: KubeObject): void {
    const { metadata } = reply;
    const matches = this.#options.matches(reply);
    if (matches === undefined) return this.#doubt(key);
    const partial = { kind: 'PartialObjectMetadata', apiVersion: 'meta.k8s.io/v1', metadata };
    const object = this.#options.selection.metadataOnly ? partial : reply;
    this.#overlay(key, matches ? object : undefined, metadata.resourceVersion);
  }

  #overlay(key: string, raw: KubeObject | undefined, version: string): void {
    const { intake, problems, clock } = this.#options;
    const { store } = this.mirror;
    try {
      store.overlay(key, raw && intake(raw, store.table.objects.get(key)), version, clock.now());
    } catch (error) {
      problems.add(key, 'held back', error);
    }
  }

  #doubt(key: string): void {
    this.#doubts.set(this.#doubts.size < MAX_NAMED_DOUBTS ? key : ANY_OBJECT, this.#options.clock.now());
  }

  #dropDoubts(before: number): void {
    for (const [key, doubtedAt] of this.#doubts) if (doubtedAt < before) this.#doubts.delete(key);
  }

  /** An empty store is the truth about a kind that is not served. */
  #isGone(error: unknown): boolean {
    return error instanceof ResourceNotServedError && this.mirror.store.table.objects.size === 0;
  }

  #keyOf(key: ObjectKey): string {
    return formatKey(scopedKey(this.#options.resource, key));
  }
}
