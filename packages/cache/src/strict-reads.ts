import { AsyncLocalStorage } from 'node:async_hooks';
import { onAbort, type Prerequisite } from '@keelson/lifecycle';
import { fieldOf } from '@keelson/lifecycle/internal';
import type { Staleness } from './cache.js';
import type { SelectedNamespaces } from './selected-namespaces.js';
import type { ShardCatchUp } from './sharding.js';

interface Reader {
  done: boolean;
  refusal?: Error;
  readonly staleness: Staleness | undefined;
  readonly shard: ShardCatchUp | undefined;
  readonly dependencies: Set<Prerequisite['name']>;
}

const NEED = 'keelson.dev/need';

/** What to wait for before a refused read is tried again, where waiting is better than giving up. */
export const needOf = (error: unknown) => fieldOf(error, NEED) as Prerequisite | undefined;

/**
 * Code that builds state once, as a hook does, must not build it from an informer that is behind or incomplete. Everyone
 * else, such as a webhook that runs meanwhile, is better served by the last known state. The async context tells them apart.
 */
export class StrictReads {
  readonly #storage = new AsyncLocalStorage<Reader>();
  #readers = 0;

  /** Fails with the first refusal even if that was caught, as it is in an informer's handler. */
  async run<T>(build: () => T, staleness?: Staleness, shard?: ShardCatchUp): Promise<Awaited<T>> {
    const reader: Reader = { done: false, staleness, shard, dependencies: new Set() };
    this.#readers++;
    try {
      const result = await this.#storage.run(reader, build);
      if (reader.refusal) throw reader.refusal;
      return result;
    } catch (error) {
      throw needOf(reader.refusal) ? reader.refusal : error;
    } finally {
      reader.done = true;
      // While it is enabled, it slows down every promise in the process.
      if (--this.#readers === 0) this.#storage.disable();
    }
  }

  get apply(): boolean {
    return this.#readers > 0 && this.#storage.getStore()?.done === false;
  }

  /** The term for which the reader builds, if that is a shard's. */
  get shard(): ShardCatchUp | undefined {
    return this.#storage.getStore()?.shard;
  }

  refuse(error: Error, need?: Prerequisite): never {
    this.#storage.getStore()!.refusal ??= Object.defineProperty(error, NEED, { value: need });
    throw error;
  }

  /** The reader has read all of a selection, so what it builds is out of date once another namespace joins. */
  dependOn(selected: SelectedNamespaces, whole: Prerequisite): void {
    const { staleness, dependencies } = this.#storage.getStore()!;
    if (!staleness || dependencies.has(whole.name)) return;
    dependencies.add(whole.name);
    onAbort(staleness.signal, selected.listen({ onJoin: () => staleness.onOutdated(whole) }));
  }
}
