import { defer } from './deferred.js';

/** The life of one instance: it joins, works until `leaving` aborts, drains, and resolves. It must not reject. */
export type Life = (leaving: AbortSignal) => Promise<void>;

interface Instance {
  readonly leaving: AbortController;
  readonly ended: Promise<void>;
}

/**
 * What runs for a declaration: a runnable in one term, an informer in one namespace. Each instance joins and leaves without
 * disturbing another, and is then thrown away. One that has the key of an earlier one begins only when that has ended.
 */
export class Instances<Key> {
  readonly #latest = new Map<Key, Instance>();

  /** Whether an instance has joined, and has neither ended nor been told to leave. */
  has(key: Key): boolean {
    return this.#latest.get(key)?.leaving.signal.aborted === false;
  }

  /** Begins at once, unless an earlier instance is still leaving. Does nothing if one has joined already. */
  join(key: Key, life: Life): void {
    if (this.has(key)) return;
    const earlier = this.#latest.get(key);
    const ended = defer();
    const instance = { leaving: new AbortController(), ended: ended.promise };
    const { signal } = instance.leaving;
    this.#latest.set(key, instance);
    const lived = earlier ? earlier.ended.then(() => (signal.aborted ? undefined : life(signal))) : life(signal);
    void lived.finally(() => {
      if (this.#latest.get(key) === instance) this.#latest.delete(key);
      ended.resolve();
    });
  }

  /** Resolves when no instance with that key, as of this call, is left. */
  async leave(key: Key, reason?: unknown): Promise<void> {
    const instance = this.#latest.get(key);
    instance?.leaving.abort(reason);
    await instance?.ended;
  }

  async leaveAll(): Promise<void> {
    await Promise.all([...this.#latest.keys()].map((key) => this.leave(key)));
  }
}
