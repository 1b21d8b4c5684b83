import { NotFoundError, ResourceNotServedError, type KubeObject, type ObjectKey, type Resource } from '@keelson/client';
import {
  asMetadataOnly,
  formatKey,
  nameSelector,
  resourceName,
  scopedKey,
  type Selection,
  type Write,
  type WriteOutcome,
} from '@keelson/client/internal';
import type { Clock, Telemetry } from '@keelson/lifecycle';
import { unlessAborted } from '@keelson/lifecycle/internal';
import { Consistency } from './consistency.js';
import type { Definition } from './definition.js';
import { DeltaProcessor, type DeltaHost } from './deltas.js';
import type { CatchUp } from './hints.js';
import type { Goal, Namespace } from './hold-up.js';
import type { Objects } from './objects.js';
import { Reflector, type ReflectorOptions } from './reflector.js';
import { ShardCatchUps } from './shard-catch-ups.js';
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

/** An informer in one namespace, or in all at once: one watch, its store, and whether that can be trusted. */
export class Partition {
  readonly namespace: Namespace;
  readonly scopeKey: string;
  readonly deltas: DeltaProcessor;
  readonly reflector: Reflector;
  readonly unknown: UnknownOutcomes;
  readonly shards: ShardCatchUps;
  readonly #consistency: Consistency;
  readonly #options: PartitionOptions & { resource: Resource; selection: Selection; clock: Clock };
  readonly #left = new AbortController();
  readonly #loader: SlotLoader | undefined;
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
      this.#readLive(outcome, signal).catch((error: unknown) => this.#consistency.unlessGone(error));
    this.unknown = new UnknownOutcomes(read, telemetry.clock);
    const { client, filter, pageSize, lists } = options;
    const { signal } = this.#left;
    const { deltas, reflector, unknown } = this;
    const parts = { ...this.#options, deltas, reflector, unknown, left: signal };
    this.#consistency = new Consistency(parts);
    this.shards = new ShardCatchUps({ ...parts, consistency: this.#consistency });
    const list = (visit: (object: KubeObject) => void) =>
      lists.run(signal, () => client.listEach(resource, visit, { ...selection, pageSize, signal }));
    this.#loader = filter && new SlotLoader({ ...parts, sharding: filter.sharding, list });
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
      this.shards.failure;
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
    return this.hasReached('synced') && this.shards.isCurrent(term) && this.hasSlots(term.slots);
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
    await this.#consistency.confirm(this.#left.signal).catch(unlessAborted(this.#left.signal));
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
    await this.#consistency.patiently(() => this.deltas.store.pendingCount === 0, signal);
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
    if (!term || this.reflector.listedAt! >= term.since || (hint && this.#consistency.hasReached(hint))) {
      return this.#enter({ type: 'current', term });
    }
    this.#enter({ type: 'behind' });
    const onResult = (failure?: Error) =>
      this.#enter(failure ? { type: 'behind', failure } : { type: 'current', term });
    void this.#consistency.catchUp(term, (signal) => this.#consistency.confirm(signal), onResult);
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
    if (!namespace) return this.#consistency.confirm(signal);
    const { client, resource, selection, pageSize, lists } = this.#options;
    const overlay = (item: KubeObject) => this.#overlay(formatKey(item.metadata), item, item.metadata.resourceVersion);
    await lists.run(signal, () => client.listEach(resource, overlay, { ...selection, namespace, pageSize, signal }));
  }
}
