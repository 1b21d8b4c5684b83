/** The slots of which a store has every object. */
export class StoredSlots {
  #complete = new Set<number>();
  readonly #claims = new Set<Set<number>>();

  hasAll(slots: Iterable<number>): boolean {
    for (const slot of slots) if (!this.#complete.has(slot)) return false;
    return true;
  }

  /** For a list that begins now. It completes only the slots that stay wanted until its end. */
  claim(wanted: ReadonlySet<number>) {
    const claimed = new Set(wanted);
    this.#claims.add(claimed);
    return { commit: () => void (this.#complete = new Set(claimed)), end: () => void this.#claims.delete(claimed) };
  }

  keepOnly(wanted: ReadonlySet<number>): void {
    for (const slots of [this.#complete, ...this.#claims])
      for (const slot of slots) if (!wanted.has(slot)) slots.delete(slot);
  }
}
