import type { KubeObject } from '@keelson/client';
import { formatKey } from '@keelson/client/internal';
import { backoffDelay, pause, type Clock } from '@keelson/lifecycle';
import { RETRY_BACKOFF, toError } from '@keelson/lifecycle/internal';
import type { DeltaProcessor } from './deltas.js';
import type { Reflector } from './reflector.js';
import type { Sharding } from './sharding.js';

interface Host {
  readonly sharding: Sharding;
  readonly deltas: DeltaProcessor;
  readonly reflector: Reflector;
  readonly clock: Clock;
  /** A consistent list of the whole partition. */
  list(visit: (object: KubeObject) => void): Promise<unknown>;
  onChange(): void;
}

const RELIST_POLL_MS = 50;

/**
 * Keeps a partition's store to the slots that are wanted. A slot's events are stored from the moment that it is wanted, and a
 * list then fills in the rest. The watch goes on meanwhile, so the other shards never pause.
 */
export class SlotLoader {
  failure: Error | undefined;
  readonly #host: Host;
  #isLoading = false;

  constructor(host: Host) {
    this.#host = host;
  }

  /** Call it when the wanted slots have changed, and when the partition has become readable. */
  async follow(signal: AbortSignal): Promise<void> {
    const { sharding, deltas, reflector, clock, onChange } = this.#host;
    if (this.#isLoading) return;
    this.#isLoading = true;
    for (let failures = 0; !signal.aborted && !deltas.slots.hasAll(sharding.wanted);) {
      try {
        // A list that replaces the store would lose what this one adds.
        await (reflector.following ? this.#load() : pause(RELIST_POLL_MS, signal, clock));
        [failures, this.failure] = [0, undefined];
        onChange();
      } catch (thrown) {
        this.failure = toError(thrown);
        onChange();
        await pause(backoffDelay(RETRY_BACKOFF, ++failures), signal, clock);
      }
    }
    this.failure = undefined;
    this.#isLoading = false;
  }

  async #load(): Promise<void> {
    const { sharding, deltas, reflector, list } = this.#host;
    const { listedAt } = reflector;
    const isUndisturbed = () => reflector.following && reflector.listedAt === listedAt;
    const claim = deltas.slots.claim(sharding.wanted);
    // The watch has the last word on these, even if it is behind the list for now.
    const touched = (deltas.touched = new Set<string>());
    try {
      await list((raw) => isUndisturbed() && !touched.has(formatKey(raw.metadata)) && deltas.load(raw));
      if (isUndisturbed()) claim.commit();
    } finally {
      deltas.touched = undefined;
      claim.end();
    }
  }
}
