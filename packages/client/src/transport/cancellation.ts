import { onAbort } from '@keelson/lifecycle';

/**
 * Ends one request, when told to or when one of its parents aborts. An `AbortController` would do, but on Node 20 making
 * them shows in the profile of a reconcile, and each leaves garbage that only a full collection frees.
 */
export class Cancellation {
  #cancelled: { readonly reason: unknown } | undefined;
  readonly #callbacks = new Set<() => void>();
  readonly #unlistens: (() => void)[] = [];
  #signal: AbortSignal | undefined;

  constructor(parents: readonly (AbortSignal | undefined)[]) {
    for (const parent of parents) {
      if (parent && !this.#cancelled) this.#unlistens.push(onAbort(parent, () => this.cancel(parent.reason)));
    }
  }

  get isCancelled(): boolean {
    return this.#cancelled !== undefined;
  }

  get reason(): unknown {
    return this.#cancelled?.reason;
  }

  /** For the few requests that have to wait: for credentials, a connection or a retry. */
  get signal(): AbortSignal {
    if (this.#signal) return this.#signal;
    const controller = new AbortController();
    this.onCancel(() => controller.abort(this.reason));
    return (this.#signal = controller.signal);
  }

  throwIfCancelled(): void {
    if (this.#cancelled) throw this.#cancelled.reason;
  }

  /** Calls back at once if it is cancelled already. Returns the undo. */
  onCancel(callback: () => void): () => void {
    if (this.#cancelled) callback();
    else this.#callbacks.add(callback);
    return () => void this.#callbacks.delete(callback);
  }

  /** Only the first reason counts. */
  cancel(reason: unknown): void {
    if (this.#cancelled) return;
    this.#cancelled = { reason };
    this.unlink();
    for (const callback of this.#callbacks) callback();
  }

  /** Lets go of the parents. */
  unlink(): void {
    for (const unlisten of this.#unlistens.splice(0)) unlisten();
  }
}
