// JavaScript can throw anything, and merely looking at it can throw again: a getter, a revoked Proxy, a `message` that is no
// string. Failures are reported from timers and `catch` blocks, where that would end the process. Nothing here
// lets that happen.
import { inspect, types } from 'node:util';
import { cutJsonQuotes } from './json-quote.js';

/** A getter can make up a new cause each time that it is read. */
const MAX_CAUSES = 64;
const MAX_INNER_ERRORS = 8;
const MAX_DESCRIBED_ERRORS = 32;
const MAX_DESCRIPTION_LENGTH = 1_024;
const MAX_REDACTED_ERRORS = 256;
/** More than any response of the API server, and far less than the longest string, to which nothing can be appended. */
const MAX_TEXT_LENGTH = 4 * 1024 * 1024;
const REPORTED_FIELDS = ['name', 'message', 'stack', 'cause', 'reason', 'code'] as const;

function orElse<T>(read: () => T, fallback: T): T {
  try {
    return read();
  } catch {
    return fallback;
  }
}

/** A property of a thrown value, or nothing if it cannot be read. */
export function fieldOf(thrown: unknown, key: string): unknown {
  return orElse(() => (thrown as Record<string, unknown> | undefined)?.[key], undefined);
}

function reportable(text: string): string {
  return cutJsonQuotes(truncate(text, MAX_TEXT_LENGTH));
}

/** As `fieldOf`, but nothing unless it is a string. The text is bounded, and quotes no input of `JSON.parse`. */
export function textOf(thrown: unknown, key: string): string | undefined {
  const value = fieldOf(thrown, key);
  return typeof value === 'string' ? reportable(value) : undefined;
}

/** True also of an error from another realm. Its fields may still be unreadable. */
export function isError(thrown: unknown): thrown is Error {
  return orElse(() => thrown instanceof Error || types.isNativeError(thrown), false);
}

function isOrdinaryError(thrown: unknown): thrown is Error {
  return orElse(() => {
    // A Proxy that answers today can be revoked before the failure is reported.
    if (types.isProxy(thrown) || !(thrown instanceof Error)) return false;
    const [name, message] = REPORTED_FIELDS.map((key) => Reflect.get(thrown, key) as unknown);
    return typeof name === 'string' && typeof message === 'string' && message === reportable(message);
  }, false);
}

function show(value: unknown): string {
  return orElse(() => reportable(typeof value === 'string' ? value : inspect(value)), 'a value that cannot be shown');
}

/**
 * Cuts the input of `JSON.parse` out of an error, its causes and its inner errors. It changes them in place, because they are
 * also printed by code that is not ours: the author's logger, and Node when `run()` rejects. Returns false if a quotation may
 * be left, as in a frozen error.
 */
export function redact(thrown: unknown): boolean {
  const errors = new Set([thrown]);
  let complete = true;
  for (const error of errors) {
    if (!isError(error)) continue;
    for (const key of ['stack', 'message', 'cause']) complete = redactField(error, key) && complete;
    const inner = innerErrorsOf(error, MAX_REDACTED_ERRORS);
    for (const next of [fieldOf(error, 'cause'), ...inner.errors].filter(isError)) {
      if (errors.size < MAX_REDACTED_ERRORS) errors.add(next);
      else complete = false;
    }
    if (inner.more > 0) complete = false;
  }
  return complete;
}

function redactField(error: Error, key: string): boolean {
  const text = fieldOf(error, key);
  if (typeof text !== 'string') return true;
  return orElse(() => {
    const value = cutJsonQuotes(text);
    return value === text || Reflect.defineProperty(error, key, { value, writable: true });
  }, false);
}

/**
 * An error whose `name` and `message` are strings. An ordinary error is returned itself, after `redact`. Anything else
 * becomes the `cause` of a new one, so `causesOf` still finds it.
 */
export function toError(thrown: unknown): Error {
  redact(thrown);
  if (isOrdinaryError(thrown)) return thrown;
  if (!isError(thrown)) return new Error(show(thrown), { cause: thrown });
  const message = textOf(thrown, 'message') ?? `an error whose message is ${show(fieldOf(thrown, 'message'))}`;
  const error = new Error(message, { cause: thrown });
  error.name = textOf(thrown, 'name') ?? error.name;
  error.stack = textOf(thrown, 'stack') ?? `${error.name}: ${message}`;
  return error;
}

/** The error and its causes as they are, outermost first. `instanceof` is safe on each; read their fields with `fieldOf`. */
export function causesOf(thrown: unknown): Error[] {
  const chain: Error[] = [];
  for (let error = thrown; isError(error) && !chain.includes(error); error = fieldOf(error, 'cause')) {
    if (chain.push(error) === MAX_CAUSES) break;
  }
  return chain;
}

/** The first few inner errors of an `AggregateError`, and how many more it has. */
export function innerErrorsOf(
  thrown: unknown,
  limit = MAX_INNER_ERRORS,
): { readonly errors: readonly unknown[]; readonly more: number } {
  const none = { errors: [], more: 0 };
  return orElse(() => {
    if (!(thrown instanceof AggregateError) || !Array.isArray(thrown.errors)) return none;
    const all: unknown[] = thrown.errors;
    const errors = Array.from({ length: Math.min(all.length, limit) }, (_, index) => all[index]);
    return { errors, more: all.length - errors.length };
  }, none);
}

/** Whether work that threw this was only obeying the signal. */
export function isAbortOf(signal: AbortSignal, thrown: unknown): boolean {
  if (!signal.aborted) return false;
  const isAbort = (cause: Error) => cause === signal.reason || fieldOf(cause, 'name') === 'AbortError';
  return thrown === signal.reason || causesOf(thrown).some(isAbort);
}

/**
 * The message, and then what it does not already quote: the inner errors of an `AggregateError` as one entry, and each cause,
 * outermost first. The list is bounded, but its entries can be megabytes long.
 */
export function messagesOf(thrown: unknown): string[] {
  const seen = new Set<Error>();

  function collect(outermost: unknown, outer: readonly string[]): string[] {
    const messages: string[] = [];
    const add = (text = '') => {
      if (text && ![...outer, ...messages].some((said) => said.includes(text))) messages.push(text);
    };
    for (const error of causesOf(toError(outermost))) {
      if (seen.has(error) || seen.size === MAX_DESCRIBED_ERRORS) break;
      seen.add(error);
      add(textOf(error, 'message'));
      const { errors, more } = innerErrorsOf(error);
      const lines = errors.map((inner) => joinMessages(collect(inner, [...outer, ...messages])));
      add([...new Set(lines), more > 0 && `and ${more} more`].filter(Boolean).join('; '));
      add(textOf(error, 'cause'));
    }
    return messages;
  }

  return collect(thrown, []);
}

/** One line of at most 1,024 characters, such as "fetch failed: connect ECONNREFUSED 127.0.0.1:1". */
export function describeError(thrown: unknown): string {
  const line = joinMessages(messagesOf(thrown)) || truncate(textOf(thrown, 'name') || 'Error', MAX_DESCRIPTION_LENGTH);
  return line.replace(/[\p{Cc}\u2028\u2029]+ */gu, ' ').trim();
}

/** A long message gives up as much as half of the line to its causes, which often say more. */
function joinMessages([message = '', ...causes]: readonly string[]): string {
  const rest = causes.map((cause) => `: ${truncate(cause, MAX_DESCRIPTION_LENGTH)}`).join('');
  const room = Math.max(MAX_DESCRIPTION_LENGTH / 2, MAX_DESCRIPTION_LENGTH - rest.length);
  return truncate(truncate(message, room) + rest, MAX_DESCRIPTION_LENGTH);
}

/** For what a callback returned that must answer at once. A rejection that nobody awaits would end the process. */
export function refusePromise<T>(callback: string, result: T): T {
  if (!types.isPromise(result)) return result;
  result.catch(() => {});
  throw new TypeError(`${callback} returned a promise: it must not be async`);
}

/** Never cuts through a surrogate pair. */
export function truncate(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  return `${text.slice(0, maxLength - 1).replace(/[\ud800-\udbff]$/, '')}…`;
}
