import { abortable } from '@keelson/lifecycle';
import { defer, type Deferred } from '@keelson/lifecycle/internal';

/** Lets a number of callers through at once, and the others in the order in which they came. */
export class Semaphore {
  readonly #waiting = new Set<Deferred>();
  #free: number;

  constructor(places: number) {
    this.#free = places;
  }

  async run<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    if (this.#free > 0) this.#free--;
    else await this.#wait(signal);
    try {
      return await work();
    } finally {
      this.#release();
    }
  }

  async #wait(signal: AbortSignal): Promise<void> {
    const turn = defer();
    this.#waiting.add(turn);
    try {
      await abortable(turn.promise, signal);
    } catch (error) {
      if (!this.#waiting.delete(turn)) this.#release();
      throw error;
    }
  }

  #release(): void {
    const [next] = this.#waiting;
    if (!next) return void this.#free++;
    this.#waiting.delete(next);
    next.resolve();
  }
}
