import { AsyncLocalStorage } from 'node:async_hooks';

interface Reader {
  done: boolean;
  refusal?: Error;
}

/**
 * Code that builds state once, as a hook does, must not build it from an informer that is behind or incomplete. Everyone
 * else, such as a webhook that runs meanwhile, is better served by the last known state. The async context tells them apart.
 */
export class StrictReads {
  readonly #storage = new AsyncLocalStorage<Reader>();
  #readers = 0;

  /** Fails with the first refusal even if that was caught, as it is in an informer's handler. */
  async run<T>(build: () => T): Promise<Awaited<T>> {
    const reader: Reader = { done: false };
    this.#readers++;
    try {
      const result = await this.#storage.run(reader, build);
      if (reader.refusal) throw reader.refusal;
      return result;
    } finally {
      reader.done = true;
      // While it is enabled, it slows down every promise in the process.
      if (--this.#readers === 0) this.#storage.disable();
    }
  }

  get apply(): boolean {
    return this.#readers > 0 && this.#storage.getStore()?.done === false;
  }

  refuse(error: Error): never {
    this.#storage.getStore()!.refusal ??= error;
    throw error;
  }
}
