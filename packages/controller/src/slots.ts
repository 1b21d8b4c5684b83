/** The passes that a controller may run at once. Its shards take turns. */
export class Slots {
  #free: number;
  /** Longest first. */
  readonly #waiting = new Set<() => void>();

  constructor(concurrency: number) {
    this.#free = concurrency;
  }

  /** If none is free, `wake` is called at each release until it has got one, or has withdrawn. */
  ask(wake: () => void): boolean {
    if (this.#free === 0) this.#waiting.add(wake);
    return this.#free > 0;
  }

  take(wake: () => void): void {
    this.#free--;
    this.withdraw(wake);
  }

  withdraw(wake: () => void): void {
    this.#waiting.delete(wake);
  }

  release(): void {
    this.#free++;
    for (const wake of [...this.#waiting]) wake();
  }
}
