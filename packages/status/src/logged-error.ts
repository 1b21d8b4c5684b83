import { toError } from '@keelson/lifecycle/internal';
import { messageOf } from './cause.js';
import { truncate } from './text.js';

const MAX_DEPTH = 8;
const MAX_TEXT_LENGTH = 8_192;

export interface LoggedError {
  readonly type: string;
  readonly message: string;
  readonly reason?: string | number;
  readonly code?: string | number;
  readonly stack?: string;
  readonly cause?: LoggedError;
}

/** Copies named fields only: errors of HTTP clients carry their whole request, credentials included. */
export function toLoggedError(thrown: unknown, outer: readonly unknown[] = []): LoggedError {
  const error: Error & { reason?: unknown; code?: unknown } = toError(thrown);
  const chain = [...outer, error];
  const hasCause = error.cause instanceof Error && !chain.includes(error.cause) && chain.length < MAX_DEPTH;
  return {
    type: error.name,
    message: truncate(messageOf(error), MAX_TEXT_LENGTH),
    reason: scalar(error.reason),
    code: scalar(error.code),
    // The stack of an error made here would point here.
    stack: error === thrown && typeof error.stack === 'string' ? truncate(error.stack, MAX_TEXT_LENGTH) : undefined,
    cause: hasCause ? toLoggedError(error.cause, chain) : undefined,
  };
}

function scalar(value: unknown): string | number | undefined {
  return typeof value === 'string' || typeof value === 'number' ? value : undefined;
}
