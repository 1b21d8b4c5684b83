import { Cached } from './cached.js';

const REREAD_MS = 30_000;
const RETRY_MS = 1_000;
const LONGEST_SWAP_MS = 30_000;

/**
 * Something read from files that are replaced under a running process. A read can land in the middle of a swap, so a
 * failure keeps the last good value. It is reported once it has outlasted any swap and that value is refused too.
 */
export function rotating<T>(read: () => Promise<T>): Cached<T> {
  let good: { value: T } | undefined;
  let failingSince: number | undefined;
  return new Cached(async (refused) => {
    try {
      good = { value: await read() };
      failingSince = undefined;
      return { ...good, expiresAt: Date.now() + REREAD_MS };
    } catch (error) {
      failingSince ??= Date.now();
      if (!good || (refused && Date.now() - failingSince > LONGEST_SWAP_MS)) throw error;
      return { ...good, expiresAt: Date.now() + RETRY_MS };
    }
  });
}
