import { setImmediate } from 'node:timers/promises';
import type { Clock } from './clock.js';

export interface ManualClock extends Clock {
  /** Fires the timers that fall due, in order, and lets promises settle between them. */
  advance(ms: number): Promise<void>;
  /** Timers that have neither fired nor been cancelled. */
  readonly timers: number;
}

/** A clock for tests, which moves only when told to. */
export function createManualClock(): ManualClock {
  const timers = new Set<{ dueAt: number; callback: () => void }>();
  let now = 0;
  return {
    now: () => now,
    get timers() {
      return timers.size;
    },
    setTimer(delayMs, callback) {
      const timer = { dueAt: now + Math.max(0, delayMs), callback };
      timers.add(timer);
      return () => void timers.delete(timer);
    },
    async advance(ms) {
      const end = now + ms;
      for (;;) {
        await setImmediate();
        const [next] = [...timers].sort((a, b) => a.dueAt - b.dueAt);
        if (!next || next.dueAt > end) break;
        timers.delete(next);
        now = next.dueAt;
        next.callback();
      }
      now = end;
    },
  };
}
