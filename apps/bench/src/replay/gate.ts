/** Holds a feed back until the contender is ready for it. */
export function createGate() {
  const opened = new AbortController();
  return {
    open: () => opened.abort(),
    get isOpen() {
      return opened.signal.aborted;
    },
    /** Resolves when the gate opens, or the watch is over. */
    wait: (over: AbortSignal) => Promise.race([whenAborted(opened.signal), whenAborted(over)]),
  };
}

export function whenAborted(signal: AbortSignal): Promise<unknown> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => signal.addEventListener('abort', resolve, { once: true }));
}

/** Replayed versions count up from here: above any real one, and all of one length. */
export const FIRST_VERSION = 1_000_000_000;

/** How many replayed events a watch from this version has already seen. */
export function eventsSeen(query: URLSearchParams): number {
  return Math.max(0, Number(query.get('resourceVersion')) - FIRST_VERSION);
}
