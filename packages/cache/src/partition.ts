import { NotFoundError, ResourceNotServedError, type KubeObject, type ObjectKey, type Resource } from '@keelson/client';
import {
  asMetadataOnly,
  formatKey,
  hasReached,
  nameSelector,
  resourceName,
  scopedKey,
  type Selection,
  type Write,
  type WriteOutcome,
} from '@keelson/client/internal';
import { backoffDelay, linkSignals, pause, type Clock, type Telemetry } from '@keelson/lifecycle';
import { defer, RETRY_BACKOFF, toError, unlessAborted } from '@keelson/lifecycle/internal';
import type { Definition } from './definition.js';
import { DeltaProcessor, type DeltaHost } from './deltas.js';
import { CacheBehindError } from './errors.js';
import type { CatchUp } from './hints.js';
import type { Goal, Namespace } from './hold-up.js';
import type { Objects } from './objects.js';
import { Reflector, type ReflectorOptions } from './reflector.js';
import type { ShardCatchUp } from './sharding.js';
import { SlotLoader } from './slot-loader.js';
import { UnknownOutcomes, type UnknownOutcome } from './unknown-outcomes.js';
import { Tally, type Watermark } from './watermark.js';

export interface PartitionOptions
  extends DeltaHost, Pick<ReflectorOptions, 'client' | 'watchDurationMs' | 'pageSize' | 'lists' | 'server'> {
  readonly definition: Definition;
  readonly namespace: Namespace;
  readonly scopeKey: string;
  readonly telemetry: Telemetry;
  term(): CatchUp | undefined;
  onChange(): void;
}

type State =
  /** It cannot be read until its list is in and its watch has opened. A list alone would go stale without a word. */
  | { readonly type: 'syncing'; readonly silence?: Error }
  /** The handlers are being told what it holds. */
  | { readonly type: 'announcing' }
  /** It may lack writes of earlier leaders. */
  | { readonly type: 'behind'; readonly failure?: Error; readonly silence?: Error }
  /** With a term, it has caught up in that one. */
  | { readonly type: 'current'; readonly term: CatchUp | undefined };

/** How long a watch gets to deliver what is known to be on its way, before a list settles the matter. */
const WATCH_PATIENCE_MS = 200;
const POLL_MS = 2;

/** An informer in one namespace, or in all at once: one watch, and the ways to make sure that it is not behind. */
export class Partition {
  readonly namespace: Namespace;
  readonly scopeKey: string;
  readonly deltas: DeltaProcessor;
  readonly reflector: Reflector;
  readonly unknown: UnknownOutcomes;
  readonly #options: PartitionOptions & { resource: Resource; selection: Selection; clock: Clock };
  readonly #left = new AbortController();
  readonly #loader: SlotLoader | undefined;
  /** For each shard's term: its first attempt to catch up, and whether one has succeeded. */
  readonly #ofShards = new WeakMap<ShardCatchUp, { readonly tried: Promise<void>; isCurrent: boolean }>();
  /** Shards that are taken together share one list. */
  #confirming: { readonly askedAt: number; readonly done: Promise<void> } | undefined;
  #shardFailure: Error | undefined;
  #troubledAt: number | undefined;
  #state: State = { type: 'syncing' };

  constructor(options: PartitionOptions) {
    const { definition, namespace, transformer, telemetry } = options;
    const { resource, labelSelector, fieldSelector, metadataOnly } = definition;
    const selection = {
      namespace,
      labelSelector,
      fieldSelector,
      metadataOnly,
      // Asked at each request, since a controller can come to need them later.
      get managedFields() {
        return transformer.needsManagedFields;
      },
    };
    this.namespace = namespace;
    this.scopeKey = options.scopeKey;
    const onChange = () => {
      this.#troubledAt = this.trouble && (this.#troubledAt ?? telemetry.clock.now());
      options.onChange();
    };
    this.#options = { ...options, onChange, resource, selection, clock: telemetry.clock, lastSeen: undefined };
    this.deltas = new DeltaProcessor(options);
    this.reflector = new Reflector(this.deltas, { ...this.#options, onFirstWatch: () => this.#announce() });
    const read = (outcome: UnknownOutcome, signal: AbortSignal) =>
      this.#readLive(outcome, signal).catch((error: unknown) => this.#unlessGone(error));
    this.unknown = new UnknownOutcomes(read, telemetry.clock);
    const { client, filter, pageSize, lists } = options;
    const { signal } = this.#left;
    const list = (visit: (object: KubeObject) => void) =>
      lists.run(signal, () => client.listEach(resource, visit, { ...selection, pageSize, signal }));
    this.#loader =
      filter &&
      new SlotLoader({
        sharding: filter.sharding,
        deltas: this.deltas,
        reflector: this.reflector,
        clock: telemetry.clock,
        list,
        onChange,
      });
  }

  get readable(): boolean {
    return this.#state.type !== 'syncing';
  }

  get inDoubt(): boolean {
    return this.unknown.any;
  }

  /** For an optional kind, a 404 is none. */
  get failure(): Error | undefined {
    const failure =
      (this.#state.type === 'behind' ? this.#state.failure : undefined) ??
      this.reflector.failure ??
      this.#loader?.failure ??
      this.#shardFailure;
    return this.#options.definition.optional && failure instanceof ResourceNotServedError ? undefined : failure;
  }

  get trouble(): Error | undefined {
    return this.failure ?? ('silence' in this.#state ? this.#state.silence : undefined);
  }

  /** For how long it has been in trouble without a break. */
  get troubledMs(): number {
    return this.trouble && this.#troubledAt !== undefined ? this.#options.clock.now() - this.#troubledAt : 0;
  }

  hasReached(goal: Goal): boolean {
    return this.#state.type === 'current' || (goal === 'synced' && this.#state.type === 'behind');
  }

  /** Watches until the signal aborts. Resolves with the objects as the handlers know them. */
  async run(leaving: AbortSignal): Promise<Objects> {
    await this.reflector.run(leaving);
    this.#left.abort();
    this.unknown.close();
    return this.deltas.seenByHandlers();
  }

  /** Call it when a term has begun or ended. One that is still syncing will look for itself. */
  follow(term: CatchUp | undefined): void {
    if (this.hasReached('synced')) this.#enterTerm(term);
  }

  /** Call it when the wanted slots have changed. With `anew`, what is stored of them may be incomplete. */
  followSlots({ anew = false } = {}): void {
    const { filter } = this.#options;
    if (!filter) return;
    if (anew) this.deltas.slots.keepOnly(new Set());
    void this.deltas.dropUnwanted(filter);
    if (this.readable) void this.#loader!.follow(this.#left.signal);
  }

  hasSlots(slots: readonly number[]): boolean {
    return !this.#loader || this.deltas.slots.hasAll(slots);
  }

  /** Whether it has the shard's objects, and every write of its earlier holders. If not, it sets about it. */
  isCurrentFor(term: ShardCatchUp): boolean {
    if (!this.hasReached('synced')) return false;
    if (!this.#ofShards.has(term)) void this.catchUpFor(term);
    return this.#ofShards.get(term)!.isCurrent && this.hasSlots(term.slots);
  }

  /** Resolves when it has caught up, or has first failed to. It goes on trying for as long as the term lasts. */
  catchUpFor(term: ShardCatchUp): Promise<void> {
    const known = this.#ofShards.get(term);
    if (known) return known.tried;
    const tried = defer();
    const progress = { tried: tried.promise, isCurrent: this.reflector.listedAt! >= term.since };
    this.#ofShards.set(term, progress);
    const onResult = (failure?: Error) => {
      [progress.isCurrent, this.#shardFailure] = [!failure, failure];
      tried.resolve();
      this.#options.onChange();
    };
    if (progress.isCurrent) tried.resolve();
    else
      void this.#catchUp(term, () => this.#confirmSince(term.since), onResult).then(() => {
        if (this.#shardFailure && !progress.isCurrent) this.#shardFailure = void queueMicrotask(this.#options.onChange);
        tried.resolve();
      });
    return tried.promise;
  }

  /** As `watermark`, but other shards may be writing, so it cannot wait until the watch has delivered them all. */
  async watermarkFor(term: ShardCatchUp, signal: AbortSignal): Promise<Watermark | undefined> {
    const { store } = this.deltas;
    if (!this.#ofShards.get(term)?.isCurrent) return undefined;
    await this.#patiently(() => store.newestPending !== undefined, signal);
    const version = store.newestPending;
    if (!version || this.inDoubt || !this.reflector.following) return undefined;
    return this.deltas.watermark() ?? { version, newest: version, count: -1 };
  }

  /** It has waited for the server for so long that others should no longer wait for it. */
  markSilent(): void {
    if (this.trouble || (this.#state.type !== 'syncing' && this.#state.type !== 'behind')) return;
    const error = new Error(`the list of ${resourceName(this.#options.resource)} in "${this.namespace}" has not come`);
    this.#enter({ ...this.#state, silence: Object.assign(error, { reason: 'NoAnswer' }) });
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
        if (uid) this.deltas.store.addTombstone(key, uid, now);
      }
    } else if (outcome.type === 'stored' && write.resource.version === this.#options.resource.version) {
      if (!this.deltas.store.isBehind(key, outcome.resourceVersion)) return;
      this.#overlayReply(key, outcome.read({ managedFields: this.#options.selection.managedFields ?? false }));
    } else if (outcome.type !== 'refused') {
      this.#doubt(target);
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
    this.unknown.drop(target, askedAt);
  }

  /** Checks the store against the server. A partition that leaves meanwhile has no more need of that. */
  async audit(): Promise<void> {
    await this.#confirm(this.#left.signal).catch(unlessAborted(this.#left.signal));
  }

  /** Whether the watch has delivered every change that the server has now. It changes nothing. */
  async isUpToDate(signal: AbortSignal | undefined): Promise<boolean> {
    const { client, resource, selection, pageSize } = this.#options;
    const tally = new Tally();
    const options = { ...selection, metadataOnly: true, managedFields: false, pageSize, signal };
    const version = await client.listEach(resource, (item) => tally.add(item), options);
    return this.hasReached('current') && this.deltas.equals(tally.at(version));
  }

  /** The state to hand to the next leader, once the watch has delivered this process's own writes. */
  async watermark(signal: AbortSignal): Promise<Watermark | undefined> {
    if (this.#state.type !== 'current' || !this.#state.term) return undefined;
    await this.#patiently(() => this.deltas.store.pendingCount === 0, signal);
    return this.inDoubt || !this.reflector.following ? undefined : this.deltas.watermark();
  }

  #enter(state: State): void {
    this.#state = state;
    this.#options.onChange();
  }

  async #announce(): Promise<void> {
    this.#enter({ type: 'announcing' });
    await this.deltas.announce();
    this.#enterTerm(this.#options.term());
    this.followSlots();
  }

  #enterTerm(term: CatchUp | undefined): void {
    const hint = term?.hints.get(this.scopeKey);
    if (!term || this.reflector.listedAt! >= term.since || (hint && this.#hasReached(hint))) {
      return this.#enter({ type: 'current', term });
    }
    this.#enter({ type: 'behind' });
    const onResult = (failure?: Error) =>
      this.#enter(failure ? { type: 'behind', failure } : { type: 'current', term });
    void this.#catchUp(term, (signal) => this.#confirm(signal), onResult);
  }

  /** Tries until the store holds every write that was committed before the term, or the term has ended. */
  async #catchUp(
    term: CatchUp,
    confirm: (signal: AbortSignal) => Promise<void>,
    onResult: (failure?: Error) => void,
  ): Promise<void> {
    const hint = term.hints.get(this.scopeKey);
    const { signal, unlink } = linkSignals(term.signal, this.#left.signal);
    for (let attempt = 1; !signal.aborted; attempt++) {
      try {
        const hasListed = this.reflector.listedAt! >= term.since;
        if (!hasListed && !(hint && (await this.#reach(hint, signal)))) await confirm(signal);
        if (!signal.aborted) onResult();
        break;
      } catch (cause) {
        if (signal.aborted) break;
        const failure = new CacheBehindError(`cannot catch up with the last leader: ${toError(cause).message}`, {
          cause,
        });
        onResult(failure);
        await pause(backoffDelay(RETRY_BACKOFF, attempt), signal, this.#options.clock);
      }
    }
    unlink();
  }

  #confirmSince(time: number): Promise<void> {
    if (this.#confirming && this.#confirming.askedAt >= time) return this.#confirming.done;
    const confirming = (this.#confirming = {
      askedAt: this.#options.clock.now(),
      done: this.#confirm(this.#left.signal),
    });
    confirming.done.catch(() => this.#confirming === confirming && (this.#confirming = undefined));
    return confirming.done;
  }

  /** Resolves when the store holds every write that was committed before this call. */
  async #confirm(signal: AbortSignal): Promise<void> {
    const { client, resource, selection, clock, pageSize, lists, progress } = this.#options;
    const { store } = this.deltas;
    const [askedAt, versionBefore, tally] = [clock.now(), store.version, new Tally()];
    const count = (item: KubeObject) => {
      progress.made = true;
      tally.add(item);
    };
    try {
      const options = { ...selection, metadataOnly: true, managedFields: false, pageSize, signal };
      const list = () => client.listEach(resource, count, options);
      const version = this.reflector.following && (await lists.run(signal, list));
      // A version that went backwards means that etcd was restored.
      const current = version && hasReached(version, versionBefore) && (await this.#reach(tally.at(version), signal));
      if (!current) await this.reflector.relist(signal);
    } catch (error) {
      this.#unlessGone(error);
    }
    store.forgetBefore(askedAt);
    this.unknown.dropBefore(askedAt);
  }

  #reach(mark: Watermark, signal: AbortSignal): Promise<boolean> {
    return this.#patiently(() => this.#hasReached(mark), signal);
  }

  #hasReached(mark: Watermark): boolean {
    if (!this.reflector.following) return false;
    if (hasReached(this.deltas.store.version, mark.version)) return true;
    if (!this.deltas.equals(mark)) return false;
    // Objects that came and went in between must not be replayed to a cache that counts as caught up.
    this.reflector.skipTo(mark.version);
    return true;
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
    const matches = this.#options.definition.matches(reply);
    if (matches === undefined) return this.#doubt({ namespace: metadata.namespace, name: metadata.name });
    const { resource, selection } = this.#options;
    const object = selection.metadataOnly ? asMetadataOnly(resource, metadata) : reply;
    this.#overlay(key, matches ? object : undefined, metadata.resourceVersion);
  }

  #overlay(key: string, raw: KubeObject | undefined, version: string): void {
    const { clock } = this.#options;
    const { store } = this.deltas;
    if (!store.isBehind(key, version)) return;
    const object = raw && this.deltas.take(raw, undefined, store.table.objects.get(key));
    if (object) this.deltas.reportFlaw(key, object);
    store.overlay(key, object, version, clock.now());
  }

  #doubt(outcome: UnknownOutcome): void {
    const isFirst = !this.inDoubt;
    this.unknown.add(outcome);
    if (isFirst) this.#options.onChange();
  }

  /** A write with no name is a create with `generateName`, which only a list of its namespace can find. */
  async #readLive({ namespace, name }: UnknownOutcome, signal: AbortSignal): Promise<void> {
    if (name) return this.refresh({ namespace, name }, signal);
    if (!namespace) return this.#confirm(signal);
    const { client, resource, selection, pageSize, lists } = this.#options;
    const overlay = (item: KubeObject) => this.#overlay(formatKey(item.metadata), item, item.metadata.resourceVersion);
    await lists.run(signal, () => client.listEach(resource, overlay, { ...selection, namespace, pageSize, signal }));
  }

  /** An empty store is the truth about a kind that is not served. */
  #unlessGone(error: unknown): void {
    if (!(error instanceof ResourceNotServedError) || this.deltas.store.table.objects.size > 0) throw error;
  }
}
