import {
  NotFoundError,
  ResourceNotServedError,
  type KubeObject,
  type ObjectKey,
  type Write,
  type WriteOutcome,
} from '@keelson/client';
import { asMetadataOnly, formatKey, hasReached, nameSelector, scopedKey } from '@keelson/client/internal';
import { pause } from '@keelson/lifecycle';
import { Doubts, type Doubt } from './doubts.js';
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

/** One watch of an informer, for one namespace or all, and the ways to make sure that it is not behind. */
export class Partition {
  readonly mirror: Mirror;
  reflector: Reflector;
  readonly #options: PartitionOptions;
  #doubts: Doubts;

  constructor(options: PartitionOptions) {
    this.#options = options;
    this.mirror = new Mirror(options);
    this.reflector = new Reflector(this.mirror, options);
    this.#doubts = this.#createDoubts();
  }

  get inDoubt(): boolean {
    return this.#doubts.any;
  }

  /** Forgets that it ever synced. */
  reset(keepObjects: boolean): void {
    const { store } = this.mirror;
    this.reflector = new Reflector(this.mirror, this.#options);
    this.#doubts.close();
    this.#doubts = this.#createDoubts();
    if (keepObjects) store.forgetBefore(Infinity);
    else store.replace(store.prepare(), '0', Infinity);
  }

  /** `uidBefore` is that of the object which readers saw when the write was sent. */
  record(write: Write, outcome: WriteOutcome, uidBefore: string | undefined): void {
    const name = outcome.type === 'stored' ? outcome.name : write.name;
    const target = scopedKey(this.#options.resource, { namespace: write.namespace, name: name ?? '' });
    const key = formatKey(target);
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
      this.#doubts.add(target);
    }
  }

  /** A list by name needs no right but the informer's own, and lets the server judge the selectors. */
  async refresh({ namespace, name }: ObjectKey, signal: AbortSignal): Promise<void> {
    const { client, resource, selection } = this.#options;
    const target = scopedKey(resource, { namespace, name });
    const key = formatKey(target);
    const askedAt = this.#options.clock.now();
    const fieldSelector = [selection.fieldSelector, nameSelector(name)].filter(Boolean).join(',');
    const { items, resourceVersion } = await client.list(resource, { ...selection, namespace, fieldSelector, signal });
    if (items[0]) this.#overlay(key, items[0], items[0].metadata.resourceVersion);
    else this.#overlay(key, undefined, resourceVersion);
    this.#doubts.drop(target, askedAt);
  }

  resolveDoubts(signal: AbortSignal): Promise<void> {
    return this.#doubts.resolve(signal);
  }

  /** Resolves when the store holds every write that was committed before `since`. `hint` vouches for those. */
  async catchUp(since: number, hint: Watermark | undefined, signal: AbortSignal): Promise<void> {
    if ((this.reflector.listedAt ?? -Infinity) >= since) return;
    if (!hint || !(await this.#reach(hint, signal))) await this.confirm(signal);
  }

  /** Resolves when the store holds every write that was committed before this call. */
  async confirm(signal: AbortSignal): Promise<void> {
    const { client, resource, selection, clock, pageSize, lists } = this.#options;
    const { store } = this.mirror;
    const [askedAt, versionBefore, tally] = [clock.now(), store.version, new Tally()];
    try {
      const options = { ...selection, metadataOnly: true, managedFields: false, pageSize, signal };
      const list = () => client.listEach(resource, (item) => tally.add(item), options);
      const version = this.reflector.following && (await lists.run(signal, list));
      // A version that went backwards means that etcd was restored.
      const current = version && hasReached(version, versionBefore) && (await this.#reach(tally.at(version), signal));
      if (!current) await this.reflector.relist(signal);
    } catch (error) {
      if (!this.#isGone(error)) throw error;
    }
    store.forgetBefore(askedAt);
    this.#doubts.dropBefore(askedAt);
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
    if (matches === undefined) return this.#doubts.add({ namespace: metadata.namespace, name: metadata.name });
    const { resource, selection } = this.#options;
    const object = selection.metadataOnly ? asMetadataOnly(resource, metadata) : reply;
    this.#overlay(key, matches ? object : undefined, metadata.resourceVersion);
  }

  #overlay(key: string, raw: KubeObject | undefined, version: string): void {
    const { intake, clock } = this.#options;
    const { store } = this.mirror;
    if (!store.isBehind(key, version)) return;
    const object = raw && intake.take(raw, store.table.objects.get(key));
    if (object) this.mirror.reportFlaw(key, object);
    store.overlay(key, object, version, clock.now());
  }

  #createDoubts(): Doubts {
    const read = (doubt: Doubt, signal: AbortSignal) =>
      this.#readLive(doubt, signal).catch((error: unknown) => {
        if (!this.#isGone(error)) throw error;
      });
    return new Doubts(read, this.#options.clock);
  }

  /** A write with no name is a create with `generateName`, which only a list of its namespace can find. */
  async #readLive({ namespace, name }: Doubt, signal: AbortSignal): Promise<void> {
    if (name) return this.refresh({ namespace, name }, signal);
    if (!namespace) return this.confirm(signal);
    const { client, resource, selection, pageSize, lists } = this.#options;
    const overlay = (item: KubeObject) => this.#overlay(formatKey(item.metadata), item, item.metadata.resourceVersion);
    await lists.run(signal, () => client.listEach(resource, overlay, { ...selection, namespace, pageSize, signal }));
  }

  /** An empty store is the truth about a kind that is not served. */
  #isGone(error: unknown): boolean {
    return error instanceof ResourceNotServedError && this.mirror.store.table.objects.size === 0;
  }
}
