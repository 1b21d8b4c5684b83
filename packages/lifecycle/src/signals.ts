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

export interface LinkedSignal {
  readonly signal: AbortSignal;
  /** Aborts this signal alone, and unlinks it. */
  abort(reason?: unknown): void;
  /** Lets go of the parents without aborting. */
  unlink(): void;
}

/** A signal that aborts with the first of its parents. Unlike `AbortSignal.any`, it can let go of them. */
export function linkSignals(...parents: (AbortSignal | undefined)[]): LinkedSignal {
  const controller = new AbortController();
  const undos: (() => void)[] = [];
  const unlink = () => undos.splice(0).forEach((undo) => undo());
  const abort = (reason?: unknown) => {
    unlink();
    controller.abort(reason);
  };
  for (const parent of parents) {
    if (parent && !controller.signal.aborted) undos.push(onAbort(parent, () => abort(parent.reason)));
  }
  return { signal: controller.signal, abort, unlink };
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

/** For a `catch`: swallows the error if the signal has aborted. */
export function unlessAborted(signal: AbortSignal): (error: unknown) => undefined {
  return (error) => {
    if (!signal.aborted) throw error;
  };
}
