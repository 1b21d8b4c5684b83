import { setTimeout } from 'node:timers/promises';

/** Long enough to mean a hang, however busy the machine is. */
export const PATIENCE_MS = 60_000;

export const sleep = (ms: number, signal: AbortSignal): Promise<void> => setTimeout(ms, undefined, { signal });

/** Resolves with the first truthy answer, or with nothing once the time is up. */
export async function poll<T>(ask: () => T | Promise<T>, limitMs: number, signal: AbortSignal): Promise<T | undefined> {
  const deadline = performance.now() + limitMs;
  do {
    const answer = await ask();
    if (answer) return answer;
    await sleep(10, signal);
  } while (performance.now() < deadline);
  return undefined;
}

export async function waitFor<T>(
  what: string,
  ask: () => T | Promise<T>,
  signal: AbortSignal,
): Promise<NonNullable<T>> {
  const answer = await poll(ask, PATIENCE_MS, signal);
  if (!answer) throw new Error(`waited ${PATIENCE_MS / 1_000} s for ${what}`);
  return answer;
}
