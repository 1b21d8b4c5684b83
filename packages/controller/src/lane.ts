/** A lane's arrays are cut when this many of their places, and half of them, have been passed. */
const MIN_PASSED = 1_024;

/** First in, first out, with removal from anywhere. It makes no object per key, which would slow down the collector. */
export class Lane {
  size = 0;
  /** The place of the first key. Places only count up, so they stay valid when the arrays are cut. */
  first = 0;
  /** The place at index 0. */
  #base = 0;
  /** A key that was removed leaves a gap, until the front of the lane has passed it. */
  #keys: (string | undefined)[] = [];
  #addedAt: number[] = [];

  /** Returns the key's place. */
  push(key: string, addedAt: number): number {
    this.size++;
    this.#addedAt.push(addedAt);
    return this.#base + this.#keys.push(key) - 1;
  }

  keyAt(place: number): string {
    return this.#keys[place - this.#base]!;
  }

  /** Returns when the key was added. */
  remove(place: number): number {
    const addedAt = this.#addedAt[place - this.#base]!;
    this.#keys[place - this.#base] = undefined;
    this.size--;
    let passed = this.first - this.#base;
    while (passed < this.#keys.length && this.#keys[passed] === undefined) passed++;
    this.first = this.#base + passed;
    if (passed >= MIN_PASSED && passed * 2 >= this.#keys.length) {
      this.#keys = this.#keys.slice(passed);
      this.#addedAt = this.#addedAt.slice(passed);
      this.#base = this.first;
    }
    return addedAt;
  }
}
