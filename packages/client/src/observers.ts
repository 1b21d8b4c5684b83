import type { WriteObserver } from './write.js';

/** Those who observe one client's writes: its own, and those of the clients that it comes from. */
export class Observers {
  readonly #parent: Observers | undefined;
  #own: Set<WriteObserver> | undefined;

  constructor(parent: Observers | undefined) {
    this.#parent = parent;
  }

  /** Returns the undo. */
  add(observer: WriteObserver): () => void {
    const own = (this.#own ??= new Set());
    own.add(observer);
    return () => void own.delete(observer);
  }

  forEach(visit: (observer: WriteObserver) => void): void {
    this.#parent?.forEach(visit);
    this.#own?.forEach((observer) => visit(observer));
  }
}
