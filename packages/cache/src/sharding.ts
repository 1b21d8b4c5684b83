// The hash, the slots and the label are stored in clusters, and shared between versions in a rolling update.
import { hash } from 'node:crypto';
import type { Frozen, KubeObject, Resource } from '@keelson/client';
import { formatKey, resourceName, resourceOption, withoutSecrets } from '@keelson/client/internal';
import { checkOptions, describeError, option } from '@keelson/lifecycle/internal';
import type { CatchUp } from './hints.js';

export const SLOTS = 1_024;
/** On a child: `<its owner's slot>.<key id>`. */
export const SLOT_LABEL = 'keelson.dev/slot';

/** A range of slots. */
export interface Shard {
  readonly index: number;
  readonly count: number;
}

export interface ShardKey<T = KubeObject> {
  /** Names the function. Change it whenever `key` would give another result for some object. */
  readonly id: string;
  /** It must never change for an object. Equal keys of any kinds share a shard. */
  key(object: Frozen<T>): string;
}

/** What the term of one shard asks of the cache. */
export interface ShardCatchUp extends CatchUp {
  readonly shard: Shard;
  readonly slots: readonly number[];
}

export const shardOfSlot = (slot: number, count: number) => Math.floor((slot * count) / SLOTS);
export const slotOfKey = (key: string) => parseInt(hash('sha256', key).slice(0, 3), 16) >> 2;

export function slotsOf({ index, count }: Shard): number[] {
  const [first, next] = [index, index + 1].map((at) => Math.ceil((at * SLOTS) / count)) as [number, number];
  return Array.from({ length: next - first }, (_, offset) => first + offset);
}

/** How objects are divided, and which of them this replica stores and holds. */
export class Sharding {
  /** Without sharding, keys are only checked. */
  readonly isOn: boolean;
  count = 1;
  /** The slots that are to be stored. */
  wanted: ReadonlySet<number> = new Set();
  onLoaded = () => {};
  readonly terms = new Map<object, ShardCatchUp>();
  readonly #keys = new Map<string, ShardKey>();
  #keyId: string | undefined;

  constructor(isOn: boolean) {
    this.isOn = isOn;
  }

  readonly shardBy = <T extends KubeObject>(resource: Resource<T>, key: ShardKey<NoInfer<T>>): void => {
    checkOptions('shardBy', { resource }, { resource: resourceOption });
    const name = resourceName(resource);
    checkOptions(`shardBy(${name})`, key, { id: option.required(option.text), key: option.required(option.function) });
    if (this.#keyId) throw new Error(`shardBy(${name}): keys must be declared before the start`);
    if (this.#keys.has(name)) throw new Error(`shardBy(${name}): it has a key already`);
    this.#keys.set(name, key as ShardKey);
  };

  /** Stands for all the keys. None can be added once this has been read. */
  get keyId(): string {
    return (this.#keyId ??= hash(
      'sha256',
      JSON.stringify([...this.#keys].map(([name, { id }]) => [name, id]).sort()),
    ).slice(0, 8));
  }

  hasKey(resource: Resource): boolean {
    return this.#keys.has(resourceName(resource));
  }

  /** An object whose key cannot be had goes by its name, so that one replica, and only one, says what is wrong with it. */
  slotOf(resource: Resource, object: KubeObject): { readonly slot: number; readonly flaw?: string } {
    const byName = () => slotOfKey(formatKey(object.metadata));
    const declared = this.#keys.get(resourceName(resource));
    try {
      const key: unknown = declared?.key(object);
      if (typeof key === 'string') return { slot: slotOfKey(key) };
      return { slot: byName(), flaw: declared && `its shard key is ${typeof key}, and must be a string` };
    } catch (thrown) {
      return { slot: byName(), flaw: `its shard key threw: ${describeError(withoutSecrets(thrown, resource))}` };
    }
  }

  /** Nothing for a label from the time of other keys. */
  labelledSlotOf({ metadata }: KubeObject): number | undefined {
    const [, slot, keyId] = /^(\d{1,4})\.(\w+)$/.exec(metadata.labels?.[SLOT_LABEL] ?? '') ?? [];
    return keyId === this.keyId && Number(slot) < SLOTS ? Number(slot) : undefined;
  }

  isHeld(slot: number): boolean {
    for (const { shard } of this.terms.values()) if (shardOfSlot(slot, shard.count) === shard.index) return true;
    return false;
  }
}
