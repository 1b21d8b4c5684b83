// A logger looks into the error that it is given, and pino's own serializer throws on some. Failures are logged where nobody
// could catch that, so a line that cannot be written is written again with its error as plain text.
import { cutJsonQuotes } from './json-quote.js';
import type { Logger, LogMethod } from './logger.js';
import { describeError, fieldOf, isError, redact } from './thrown.js';

type Write = (...args: never[]) => void;

/** Calls a logger's method with these arguments, less what `JSON.parse` quoted in them. It never throws. */
export type LogGuard = (write: Write, log: object, args: readonly unknown[]) => void;

export function createLogGuard(): LogGuard {
  let warned = false;
  return (write, log, args) => {
    try {
      Reflect.apply(write, log, args.map(redacted));
    } catch {
      try {
        Reflect.apply(write, log, asPlainText(args).map(redacted));
      } catch (thrown) {
        if (!warned)
          process.emitWarning(`the logger threw, so lines are lost: ${describeError(thrown)}`, 'KeelsonWarning');
        warned = true;
      }
    }
  };
}

/** Errors that cannot be redacted are replaced by their description. */
function redacted(argument: unknown): unknown {
  if (typeof argument !== 'object' || argument === null || isError(argument)) return redactedValue(argument);
  let fields = argument;
  for (const [key, value] of Object.entries(argument)) {
    const safe = redactedValue(value);
    if (!Object.is(safe, value)) fields = { ...fields, [key]: safe };
  }
  return fields;
}

function redactedValue(value: unknown): unknown {
  if (typeof value === 'string') return cutJsonQuotes(value);
  return !isError(value) || redact(value) ? value : new Error(describeError(value));
}

function asPlainText([first, message]: readonly unknown[]): unknown[] {
  if (typeof first === 'string') return [first];
  const fields = isError(first) ? { err: first } : (Object(first) as object);
  const plain = Object.keys(fields).map((key) => {
    const value = fieldOf(fields, key);
    if (key === 'err' || isError(value)) return [key, new Error(describeError(value))];
    // Other objects are left out: the logger may know to hide their secrets, and we do not.
    return [key, Object(value) === value ? undefined : value];
  });
  return [Object.fromEntries(plain), message];
}

class GuardedLogger implements Logger {
  readonly #log: Logger;
  readonly #guard: LogGuard;

  constructor(log: Logger, guard: LogGuard) {
    this.#log = log;
    this.#guard = guard;
  }

  readonly debug: LogMethod = (...args: unknown[]) => this.#write('debug', args);
  readonly info: LogMethod = (...args: unknown[]) => this.#write('info', args);
  readonly warn: LogMethod = (...args: unknown[]) => this.#write('warn', args);
  readonly error: LogMethod = (...args: unknown[]) => this.#write('error', args);

  child(fields: Record<string, unknown>): Logger {
    return new GuardedLogger(this.#log.child(fields), this.#guard);
  }

  #write(level: Exclude<keyof Logger, 'child'>, args: unknown[]): void {
    this.#guard(this.#log[level], this.#log, args);
  }
}

/** The same logger, except that writing a line never throws. */
export function guardLogger(log: Logger): Logger {
  return log instanceof GuardedLogger ? log : new GuardedLogger(log, createLogGuard());
}
