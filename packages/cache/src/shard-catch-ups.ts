import type { Clock } from '@keelson/lifecycle';
import { defer } from '@keelson/lifecycle/internal';
import type { Consistency } from './consistency.js';
import type { DeltaProcessor } from './deltas.js';
import type { Reflector } from './reflector.js';
import type { ShardCatchUp } from './sharding.js';
import type { UnknownOutcomes } from './unknown-outcomes.js';
import type { Watermark } from './watermark.js';

interface Host {
  readonly consistency: Consistency;
  readonly deltas: DeltaProcessor;
  readonly reflector: Reflector;
  readonly unknown: UnknownOutcomes;
  readonly clock: Clock;
  /** Aborts when the partition has stopped. */
  readonly left: AbortSignal;
  onChange(): void;
}

/** For each shard that this replica holds, whether one partition has every write of the shard's earlier holders. */
export class ShardCatchUps {
  failure: Error | undefined;
  readonly #host: Host;
  /** For each shard's term: its first attempt to catch up, and whether one has succeeded. */
  readonly #byTerm = new WeakMap<ShardCatchUp, { readonly tried: Promise<void>; isCurrent: boolean }>();
  #confirming: { readonly askedAt: number; readonly done: Promise<void> } | undefined;

  constructor(host: Host) {
    this.#host = host;
  }

  /** If it has not begun to catch up, it does so now. */
  isCurrent(term: ShardCatchUp): boolean {
    if (!this.#byTerm.has(term)) void this.catchUp(term);
    return this.#byTerm.get(term)!.isCurrent;
  }

  /** Resolves when it has caught up, or has first failed to. It goes on trying for as long as the term lasts. */
  catchUp(term: ShardCatchUp): Promise<void> {
    const { consistency, reflector, onChange } = this.#host;
    const known = this.#byTerm.get(term);
    if (known) return known.tried;
    const tried = defer();
    const progress = { tried: tried.promise, isCurrent: reflector.listedAt! >= term.since };
    this.#byTerm.set(term, progress);
    const onResult = (failure?: Error) => {
      [progress.isCurrent, this.failure] = [!failure, failure];
      tried.resolve();
      onChange();
    };
    const onEnd = () => {
      tried.resolve();
      if (!this.failure || progress.isCurrent) return;
      // The term has ended, and its failure with it.
      this.failure = undefined;
      onChange();
    };
    if (progress.isCurrent) tried.resolve();
    else void consistency.catchUp(term, () => this.#confirmSince(term.since), onResult).then(onEnd);
    return tried.promise;
  }

  /** The state to hand to the next holder. Other shards may be writing, so it cannot wait for the watch to deliver them all. */
  async watermark(term: ShardCatchUp, signal: AbortSignal): Promise<Watermark | undefined> {
    const { consistency, deltas, reflector, unknown } = this.#host;
    if (!this.#byTerm.get(term)?.isCurrent) return undefined;
    await consistency.patiently(() => deltas.store.newestPending !== undefined, signal);
    const version = deltas.store.newestPending;
    if (!version || unknown.any || !reflector.following) return undefined;
    return deltas.watermark() ?? { version, newest: version, count: -1 };
  }

  /** Shards that are taken together share one list. */
  #confirmSince(time: number): Promise<void> {
    const { consistency, clock, left } = this.#host;
    if (this.#confirming && this.#confirming.askedAt >= time) return this.#confirming.done;
    const confirming = (this.#confirming = { askedAt: clock.now(), done: consistency.confirm(left) });
    confirming.done.catch(() => this.#confirming === confirming && (this.#confirming = undefined));
    return confirming.done;
  }
}
