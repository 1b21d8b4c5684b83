import { setMaxListeners } from 'node:events';

/** Calls back when `signal` aborts, at once if it already has. Returns the undo. */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  if (signal.aborted) {
    callback();
    return () => {};
  }
  // One listener per request or reconcile in flight is no leak, though Node warns from the eleventh.
  setMaxListeners(Infinity, signal);
  // Wrapped, or two subscriptions of one callback would be one, and either undo would end both.
  const listener = () => callback();
  signal.addEventListener('abort', listener, { once: true });
  return () => signal.removeEventListener('abort', listener);
}

type Parent = AbortSignal | LazySignal | undefined;

/**
 * Aborts with the first of its parents, and makes its `AbortSignal` only when someone asks for it. It is for what comes in
 * thousands, as passes and requests do: on Node 20 each `AbortSignal` leaves garbage that only a full collection frees.
 */
export class LazySignal {
  static readonly #SIGNAL: PropertyDescriptor = {
    enumerable: true,
    configurable: true,
    get(this: LazySignal) {
      if (!this.#controller) {
        this.#controller = new AbortController();
        if (this.aborted) this.#controller.abort(this.#reason);
      }
      return this.#controller.signal;
    },
  };

  /** An own property, so that a lazy signal can stand for `{ signal }`, even where that is spread. */
  declare readonly signal: AbortSignal;
  #controller: AbortController | undefined;
  /** Defined once it has aborted. */
  #reason: unknown;
  #callbacks: Set<() => void> | undefined;
  #undos: (() => void)[] = [];

  constructor(parents: readonly Parent[] = []) {
    Object.defineProperty(this, 'signal', LazySignal.#SIGNAL);
    for (const parent of parents) {
      if (!parent || this.aborted) continue;
      const follow = () => this.abort(parent.reason);
      this.#undos.push(parent instanceof LazySignal ? parent.onAbort(follow) : onAbort(parent, follow));
    }
  }

  get aborted(): boolean {
    return this.#reason !== undefined;
  }

  get reason(): unknown {
    return this.#reason;
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.#reason;
  }

  /** Calls back at once if it has aborted already. Returns the undo. */
  onAbort(callback: () => void): () => void {
    if (this.aborted) return onAbort(this.signal, callback);
    const callbacks = (this.#callbacks ??= new Set());
    const own = () => callback();
    callbacks.add(own);
    return () => void callbacks.delete(own);
  }

  abort(reason?: unknown): void {
    if (this.aborted) return;
    this.unlink();
    this.#reason = reason === undefined ? new DOMException('This operation was aborted', 'AbortError') : reason;
    this.#controller?.abort(this.#reason);
    this.#callbacks?.forEach((callback) => callback());
    this.#callbacks = undefined;
  }

  unlink(): void {
    for (let undo; (undo = this.#undos.pop());) undo();
  }
}

export interface LinkedSignal {
  readonly signal: AbortSignal;
  /** Aborts this signal alone, and unlinks it. */
  abort(reason?: unknown): void;
  /** Lets go of the parents without aborting. */
  unlink(): void;
}

/** A signal that aborts with the first of its parents. Unlike `AbortSignal.any`, it can let go of them. */
export function linkSignals(...parents: (AbortSignal | undefined)[]): LinkedSignal {
  const link = new LazySignal(parents);
  return { signal: link.signal, abort: (reason) => link.abort(reason), unlink: () => link.unlink() };
}

/** Stops waiting, with the signal's reason, when it aborts. The work itself goes on. */
export function abortable<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const unlisten = onAbort(signal, () => reject(signal.reason));
    void work.then(resolve, reject).finally(unlisten);
  });
}

export function whenAborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => onAbort(signal, () => resolve()));
}
