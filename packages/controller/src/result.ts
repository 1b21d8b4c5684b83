import { causesOf, checkOptions, option, toError } from '@keelson/lifecycle/internal';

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

/** Throw it when a service asks for a pause. The pass fails, and is retried no sooner than `afterMs`, whatever changes. */
export class RetryAfterError extends Error {
  override readonly name = 'RetryAfterError';
  readonly afterMs: number;

  constructor(message: string, options: { readonly afterMs: number; readonly cause?: unknown }) {
    checkOptions('RetryAfterError', options, { afterMs: option.required(option.delay), cause: option.any });
    super(message, options);
    this.afterMs = options.afterMs;
  }
}

export const retryAfterOf = (thrown: unknown) =>
  causesOf(toError(thrown)).find((cause) => cause instanceof RetryAfterError);
