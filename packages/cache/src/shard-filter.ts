import type { KubeObject, Resource } from '@keelson/client';
import { shardOfSlot, SLOT_LABEL, SLOTS, type Shard, type Sharding } from './sharding.js';
import { mayBeChild } from './transformer.js';

/** The owner's slot of a child that has no label yet. Any shard may have its owner, so every replica stores it. */
const UNKNOWN = SLOTS;
const NO_OWNER = SLOTS + 1;
const BITS = 11;

/** An object's own slot, and above it its owner's. It is one small integer, as there is one for each stored object. */
type Place = number;

const ownOf = (place: Place) => place & (2 ** BITS - 1);
const ownersOf = (place: Place) => place >> BITS;

/** Which of one informer's objects this replica stores, and to which shard each belongs. */
export class ShardFilter {
  readonly sharding: Sharding;
  /** Whether a controller reconciles them. A label, which anyone can edit, must then not move them. */
  isReconciled = false;
  /** Whether a controller owns them. */
  isOwned = false;
  readonly #resource: Resource;
  readonly #places = new WeakMap<object, Place>();

  constructor(sharding: Sharding, resource: Resource) {
    this.sharding = sharding;
    this.#resource = resource;
  }

  /** Whether an object's slot follows from its name alone. */
  get goesByName(): boolean {
    return this.isReconciled && !this.sharding.hasKey(this.#resource);
  }

  /** Calls `take` with what is wrong with the object's key, unless the object belongs to none of the wanted slots. */
  admit(raw: KubeObject, take: (flaw: string | undefined) => KubeObject): KubeObject | undefined {
    const { place, flaw } = this.#place(raw);
    if (!this.#isWanted(place)) return undefined;
    const object = take(flaw);
    this.#places.set(object, place);
    return object;
  }

  isWanted(object: KubeObject): boolean {
    return this.#isWanted(this.#placeOf(object));
  }

  slotOf(object: KubeObject): number {
    return this.#homeOf(this.#placeOf(object));
  }

  isIn({ index, count }: Shard, object: KubeObject): boolean {
    return shardOfSlot(this.slotOf(object), count) === index;
  }

  /** For the children of this object. */
  labelsFor(object: KubeObject): Record<string, string> {
    return { [SLOT_LABEL]: `${this.slotOf(object)}.${this.sharding.keyId}` };
  }

  #placeOf(object: KubeObject): Place {
    return this.#places.get(object) ?? this.#place(object).place;
  }

  #place(raw: KubeObject): { readonly place: Place; readonly flaw?: string } {
    const { slot, flaw } = this.sharding.slotOf(this.#resource, raw);
    const owners = mayBeChild(raw) ? (this.sharding.labelledSlotOf(raw) ?? UNKNOWN) : NO_OWNER;
    return { place: slot | (owners << BITS), flaw };
  }

  #homeOf(place: Place): number {
    const hasOwnKey = this.isReconciled || this.sharding.hasKey(this.#resource);
    return hasOwnKey || ownersOf(place) >= SLOTS ? ownOf(place) : ownersOf(place);
  }

  #isWanted(place: Place): boolean {
    const { wanted } = this.sharding;
    return (
      wanted.has(this.#homeOf(place)) || (this.isOwned && (ownersOf(place) === UNKNOWN || wanted.has(ownersOf(place))))
    );
  }
}
