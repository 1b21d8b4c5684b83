import { setTimeout as sleep } from 'node:timers/promises';

const INTERVAL_MS = 25;

/** Polls until `check` holds. An error from `check` ends the wait; the timeout is there to catch hangs. */
export async function waitUntil(
  what: string,
  check: () => Promise<boolean>,
  signal: AbortSignal | undefined,
  timeoutMs = 120_000,
): Promise<void> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    signal?.throwIfAborted();
    if (await check()) return;
    if (performance.now() > deadline) throw new Error(`gave up after ${timeoutMs / 1000} s waiting until ${what}`);
    await sleep(INTERVAL_MS);
  }
}
