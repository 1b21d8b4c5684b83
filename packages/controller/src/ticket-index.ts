import { randomInt } from 'node:crypto';

const MIN_SLOTS = 64;
/** Set in every hash, so that 0 marks an empty slot. */
const FILLED = 1 << 30;

/**
 * Finds the ticket of a waiting key. A `Map` would, but it follows pointers to other keys as it searches, grows and is
 * collected, and so slows down by the million. This open table holds only numbers, and looks at a key only if its hash fits.
 */
export class TicketIndex {
  size = 0;
  readonly #keyOf: (ticket: number) => string;
  /** Names come from users, who must not be able to make them collide. */
  readonly #seed = randomInt(FILLED);
  #hashes = new Int32Array(MIN_SLOTS);
  #tickets = new Float64Array(MIN_SLOTS);

  constructor(keyOf: (ticket: number) => string) {
    this.#keyOf = keyOf;
  }

  hash(key: string): number {
    let hash = this.#seed;
    for (let at = 0; at < key.length; at++) {
      hash = Math.imul(hash ^ key.charCodeAt(at), 0x5bd1e995);
      hash ^= hash >>> 15;
    }
    return (hash & (FILLED - 1)) | FILLED;
  }

  find(hash: number, key: string): number | undefined {
    const mask = this.#hashes.length - 1;
    for (let slot = hash & mask; this.#hashes[slot] !== 0; slot = (slot + 1) & mask) {
      if (this.#hashes[slot] === hash && this.#keyOf(this.#tickets[slot]!) === key) return this.#tickets[slot];
    }
    return undefined;
  }

  /** For a key that has no ticket. */
  insert(hash: number, ticket: number): void {
    if (++this.size * 2 > this.#hashes.length) this.#resize(this.#hashes.length * 2);
    this.#place(hash, ticket);
  }

  /** For a ticket that is in. */
  remove(hash: number, ticket: number): void {
    const [hashes, tickets, mask] = [this.#hashes, this.#tickets, this.#hashes.length - 1];
    let gap = hash & mask;
    while (tickets[gap] !== ticket) gap = (gap + 1) & mask;
    // A search stops at an empty slot, so each entry that was pushed past this one moves back.
    for (let slot = (gap + 1) & mask; hashes[slot] !== 0; slot = (slot + 1) & mask) {
      if (((slot - hashes[slot]!) & mask) < ((slot - gap) & mask)) continue;
      hashes[gap] = hashes[slot]!;
      tickets[gap] = tickets[slot]!;
      gap = slot;
    }
    hashes[gap] = 0;
    if (--this.size * 16 < hashes.length && hashes.length > MIN_SLOTS) this.#resize(hashes.length / 2);
  }

  #place(hash: number, ticket: number): void {
    const mask = this.#hashes.length - 1;
    let slot = hash & mask;
    while (this.#hashes[slot] !== 0) slot = (slot + 1) & mask;
    this.#hashes[slot] = hash;
    this.#tickets[slot] = ticket;
  }

  #resize(slots: number): void {
    const [hashes, tickets] = [this.#hashes, this.#tickets];
    this.#hashes = new Int32Array(slots);
    this.#tickets = new Float64Array(slots);
    for (let slot = 0; slot < hashes.length; slot++) if (hashes[slot] !== 0) this.#place(hashes[slot]!, tickets[slot]!);
  }
}
