import { causesOf, toError } from '@keelson/lifecycle/internal';

export interface Requeue {
  readonly requeueAfterMs: number;
}

/** Return it from `reconcile` to be called again after the delay. The latest pass decides when the next is due. */
export function requeueAfter(delayMs: number): Requeue {
  if (!Number.isFinite(delayMs)) throw new TypeError(`requeueAfter needs a number of milliseconds, got ${delayMs}`);
  return { requeueAfterMs: Math.max(0, delayMs) };
}

/** Throw it when trying again cannot help. The object is reconciled again only when something changes, or on a resync. */
export class TerminalError extends Error {
  override readonly name = 'TerminalError';
}

export function isTerminal(thrown: unknown): boolean {
  return causesOf(toError(thrown)).some((cause) => cause instanceof TerminalError);
}
