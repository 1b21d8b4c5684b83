import type { Clock } from './clock.js';

const LINES = 10;
const WINDOW_MS = 30_000;

/** Lets a few lines through in each half minute. Returns the fields to add to a line, or nothing if it is to be left out. */
export function createLogLimit(clock: Clock): () => { suppressed?: number } | undefined {
  let windowStart = -Infinity;
  let lines = 0;
  return () => {
    if (clock.now() - windowStart < WINDOW_MS) return ++lines <= LINES ? {} : undefined;
    const suppressed = lines - LINES;
    windowStart = clock.now();
    lines = 1;
    return suppressed > 0 ? { suppressed } : {};
  };
}
