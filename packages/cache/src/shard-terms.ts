import { abortable, onAbort, pause, type Clock, type Scope } from '@keelson/lifecycle';
import type { Inheritance } from './cache.js';
import { composeHint, readHint } from './hints.js';
import type { InformerRegistry } from './registry.js';
import { slotsOf, type Shard, type ShardCatchUp, type Sharding } from './sharding.js';

interface Term {
  readonly shard: Shard;
  readonly signal: AbortSignal;
}

const WRITES_PATIENCE_MS = 200;
/** Enough for a list to be repeated a few times. Going on without it would cost the term, and other replicas their lists. */
const TROUBLE_PATIENCE_MS = 5_000;
const POLL_MS = 20;

/** What a replica's shards ask of the cache of its own cluster. */
export class ShardTerms {
  readonly #sharding: Sharding;
  readonly #registry: InformerRegistry;
  readonly #clock: Clock;
  #asked = '';

  constructor(sharding: Sharding, registry: InformerRegistry, clock: Clock) {
    this.#sharding = sharding;
    this.#registry = registry;
    this.#clock = clock;
  }

  /** Stores these shards' objects, and lets go of all others. */
  load(count: number, shards: readonly number[], onLoaded: () => void): void {
    const asked = `${count} ${shards.toSorted().join()}`;
    if (asked === this.#asked) return;
    this.#asked = asked;
    this.#sharding.count = count;
    this.#sharding.wanted = new Set(shards.flatMap((index) => slotsOf({ index, count })));
    this.#sharding.onLoaded = onLoaded;
    for (const informer of this.#registry.informers)
      for (const partition of informer.partitions) partition.followSlots();
  }

  /** A namespace that stays in trouble holds up only its own keys. */
  isLoaded(index: number): boolean {
    const { count, wanted } = this.#sharding;
    const slots = slotsOf({ index, count });
    return wanted.has(slots[0]!) && this.#awaited.every((partition) => partition.hasSlots(slots));
  }

  /** Resolves when each informer holds every write of the shard's earlier holders, or has long failed to. */
  async begin({ term, wonAt, hint }: Inheritance & { readonly term: Term }, scope: Scope): Promise<ShardCatchUp> {
    const catchUp = {
      shard: term.shard,
      slots: slotsOf(term.shard),
      since: wonAt!,
      hints: readHint(hint),
      signal: term.signal,
    };
    this.#sharding.terms.set(term, catchUp);
    onAbort(term.signal, () => this.#sharding.terms.delete(term));
    await abortable(Promise.all(this.#awaited.map((partition) => partition.shards.catchUp(catchUp))), scope.signal);
    // A first attempt has failed, or an informer has started meanwhile.
    while (!this.#awaited.every((partition) => partition.isCurrentFor(catchUp))) {
      await pause(POLL_MS, scope.signal, this.#clock);
      scope.signal.throwIfAborted();
    }
    return catchUp;
  }

  /** Resolves with a hint for the next holder. Other shards go on writing, so it waits only for what is under way now. */
  async end(catchUp: ShardCatchUp, signal: AbortSignal): Promise<unknown> {
    const { informers, ledger } = this.#registry;
    const answered = ledger.whenAnswered();
    const patience = new AbortController();
    const hasAnswers = await Promise.race([
      answered.then(() => true),
      pause(WRITES_PATIENCE_MS, patience.signal, this.#clock),
    ]);
    patience.abort();
    const vouching = informers.map(({ resource, partitions }) => ({
      resource,
      partitions: partitions.map((partition) => ({
        scopeKey: partition.scopeKey,
        watermark: () => partition.shards.watermark(catchUp, signal),
      })),
    }));
    const isDefinite = (resource: string) => ledger.unansweredAt(resource) < catchUp.since;
    return hasAnswers ? composeHint(vouching, { isDefinite }, signal) : undefined;
  }

  get #awaited() {
    return this.#registry.informers.flatMap(({ partitions }) =>
      partitions.filter((each) => each.readable && each.troubledMs < TROUBLE_PATIENCE_MS),
    );
  }
}
