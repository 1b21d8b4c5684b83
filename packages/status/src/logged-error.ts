import { describeError, fieldOf, innerErrorsOf, isError, textOf, toError, truncate } from '@keelson/lifecycle/internal';

const MAX_DEPTH = 8;
const MAX_ERRORS = 32;
const MAX_TEXT_LENGTH = 8_192;

export interface LoggedError {
  readonly type: string;
  readonly message: string;
  readonly reason?: string | number;
  readonly code?: string | number;
  readonly stack?: string;
  readonly cause?: LoggedError;
  /** The first inner errors of an `AggregateError`. */
  readonly errors?: readonly LoggedError[];
  /** How many of its inner errors were left out. */
  readonly moreErrors?: number;
}

/** Copies named fields only: errors of HTTP clients carry their whole request, credentials included. It never throws. */
export function toLoggedError(outermost: unknown): LoggedError {
  let room = MAX_ERRORS;

  function copy(thrown: unknown, outer: readonly unknown[]): LoggedError {
    room--;
    const chain = [...outer, thrown];
    const follow = (next: unknown) =>
      room > 0 && chain.length < MAX_DEPTH && !chain.includes(next) ? copy(next, chain) : undefined;
    const error = toError(thrown);
    const field = (key: string) => (isError(thrown) ? fieldOf(thrown, key) : undefined);
    const text = (key: string) => (isError(thrown) ? textOf(thrown, key) : undefined);
    const [cause, stack] = [field('cause'), text('stack')];
    const loggedCause = isError(cause) || typeof cause === 'string' ? follow(cause) : undefined;
    const inner = innerErrorsOf(thrown);
    const errors = inner.errors.flatMap((next) => follow(next) ?? []);
    // A failed connection to a name with several addresses is an AggregateError without a message.
    const message = textOf(error, 'message') || (errors.length > 0 ? describeError(error) : '');
    return {
      type: bounded(textOf(error, 'name') ?? 'Error'),
      message: bounded(message),
      reason: scalar(text('reason') ?? field('reason')),
      code: scalar(field('code')),
      stack: typeof stack === 'string' ? bounded(stack) : undefined,
      cause: loggedCause,
      errors: errors.length > 0 ? errors : undefined,
      moreErrors: inner.more + inner.errors.length - errors.length || undefined,
    };
  }

  return copy(outermost, []);
}

function bounded(text: string): string {
  return truncate(text, MAX_TEXT_LENGTH);
}

function scalar(value: unknown): string | number | undefined {
  if (typeof value === 'string') return bounded(value);
  return typeof value === 'number' ? value : undefined;
}
