import { onAbort } from './signals.js';

export interface Clock {
  /** Monotonic milliseconds. Only differences mean anything. */
  now(): number;
  /** Returns the timer's cancel. */
  setTimer(delayMs: number, callback: () => void): () => void;
}

/** Node fires a longer timer at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => performance.now(),
  setTimer(delayMs, callback) {
    let timer: NodeJS.Timeout;
    const arm = (leftMs: number) => {
      timer =
        leftMs > MAX_TIMER_MS
          ? setTimeout(arm, MAX_TIMER_MS, leftMs - MAX_TIMER_MS)
          : setTimeout(callback, Math.max(0, leftMs));
    };
    arm(delayMs);
    return () => clearTimeout(timer);
  },
};

/** Resolves after the delay or as soon as `signal` aborts, so a loop has one place to look: its own condition. */
export function pause(delayMs: number, signal: AbortSignal, clock: Clock = systemClock): Promise<void> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const finish = () => {
      cancel();
      unlisten();
      resolve();
    };
    const cancel = clock.setTimer(delayMs, finish);
    const unlisten = onAbort(signal, finish);
  });
}

/** Calls back once per period until the returned cancel is called. */
export function repeat(periodMs: number, callback: () => void, clock: Clock = systemClock): () => void {
  const tick = () => {
    cancel = clock.setTimer(periodMs, tick);
    callback();
  };
  let cancel = clock.setTimer(periodMs, tick);
  return () => cancel();
}
