import type { Address, Range } from './addresses.js';

/** How far a range has been searched. Every address below `next` is held, or is in `freed`. */
interface Search {
  readonly range: Range;
  readonly freed: Set<Address>;
  next: Address;
}

/**
 * Who holds which address. One table covers all pools, since pools can overlap. Finding a free address takes constant
 * time on average, however large or full the range is.
 */
export class AllocationTable {
  /** More than one holder can come only from edits by hand. The address is then free when the last has gone. */
  readonly #holders = new Map<Address, number>();
  readonly #byClaim = new Map<string, Address[]>();
  readonly #searches = new Map<string, Search>();

  /** Records an address that a claim is seen to have. */
  hold(uid: string, address: Address): void {
    const held = this.#byClaim.get(uid) ?? [];
    if (held.includes(address)) return;
    this.#byClaim.set(uid, [...held, address]);
    this.#holders.set(address, (this.#holders.get(address) ?? 0) + 1);
  }

  /** A claim that asks again gets the same address: its last write may have landed. Gives nothing if the range is full. */
  reserve(uid: string, range: Range): Address | undefined {
    const address = this.#byClaim.get(uid)?.[0] ?? this.#findFree(range);
    if (address !== undefined) this.hold(uid, address);
    return address;
  }

  /** For a claim that is gone. Returns the addresses that are now free. */
  release(uid: string): Address[] {
    const freed = (this.#byClaim.get(uid) ?? []).filter((address) => {
      const others = this.#holders.get(address)! - 1;
      if (others > 0) this.#holders.set(address, others);
      return others === 0 && this.#holders.delete(address);
    });
    this.#byClaim.delete(uid);
    for (const search of this.#searches.values()) {
      for (const address of freed)
        if (address >= search.range.first && address < search.next) search.freed.add(address);
    }
    return freed;
  }

  /** Drops what was kept to search a range quickly. Its addresses stay held. */
  forget(range: Range): void {
    this.#searches.delete(keyOf(range));
  }

  #findFree(range: Range): Address | undefined {
    const search = this.#searches.get(keyOf(range)) ?? { range, freed: new Set(), next: range.first };
    this.#searches.set(keyOf(range), search);
    // Freed addresses go first, or in a range that never runs out they would pile up.
    for (const address of search.freed) {
      search.freed.delete(address);
      if (!this.#holders.has(address)) return address;
    }
    while (search.next <= range.last) {
      const address = search.next++;
      if (!this.#holders.has(address)) return address;
    }
    return undefined;
  }
}

const keyOf = ({ first, last }: Range) => `${first}-${last}`;
