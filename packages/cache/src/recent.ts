const GENERATION_SIZE = 2_048;

/** A map that keeps only its latest few thousand entries. */
export class Recent<Value> {
  #newer = new Map<string, Value>();
  #older = new Map<string, Value>();

  get empty(): boolean {
    return this.#newer.size + this.#older.size === 0;
  }

  get(key: string): Value | undefined {
    return this.#newer.get(key) ?? this.#older.get(key);
  }

  set(key: string, value: Value): void {
    if (this.#newer.set(key, value).size < GENERATION_SIZE) return;
    this.#older = this.#newer;
    this.#newer = new Map();
  }

  /** Empties it, and returns what it held. */
  take(): [string, Value][] {
    const entries = [...this.#older, ...this.#newer];
    this.#older.clear();
    this.#newer.clear();
    return entries;
  }
}
