import { isatty } from 'node:tty';
import type { Logger } from '@keelson/lifecycle';
import { checkOptions, createLogGuard, isError, option } from '@keelson/lifecycle/internal';
import pino from 'pino';
import { toLoggedError } from './logged-error.js';
import { withMethod } from './option-rules.js';
import { toReadable } from './readable-log.js';
import { standardError } from './standard-error.js';
import { oneLine } from './text.js';

/** How deep in a line's fields errors are looked for. */
const MAX_SEARCH_DEPTH = 4;

interface Destination {
  write(line: string): unknown;
  readonly isTTY?: boolean;
  hasColors?(): boolean;
}

export interface LoggerOptions {
  /** Goes on every JSON line. */
  readonly name?: string;
  /** @defaultValue 'info' */
  readonly level?: 'debug' | 'info' | 'warn' | 'error' | 'silent';
  /** A terminal gets readable lines, and anything else JSON lines. @defaultValue standard error */
  readonly destination?: Destination;
}

/** A pino logger that never throws, never waits for the reader of a pipe, and does not keep the process alive. */
export function createLogger(options: LoggerOptions = {}): Logger {
  checkOptions('createLogger', options, {
    name: option.text,
    level: option.oneOf('debug', 'info', 'warn', 'error', 'silent'),
    destination: withMethod('a stream', 'write'),
  });
  const { name, level = 'info', destination = defaultDestination(name) } = options;
  const colour = destination.hasColors?.() ?? true;
  const format = destination.isTTY
    ? (json: string) => toReadable(json, { colour, name })
    : // JSON lets through some characters that terminals obey and that log collectors split lines on.
      (json: string) => `${oneLine(json.slice(0, -1))}\n`;
  const guard = createLogGuard();
  return pino(
    {
      level,
      base: { name },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }), log: (fields) => withLoggedErrors(fields) },
      hooks: {
        logMethod(args, write) {
          guard(write, this, args);
        },
      },
      serializers: { err: (thrown: unknown) => (thrown === undefined ? undefined : toLoggedError(thrown)) },
    },
    { write: (json) => void destination.write(format(json)) },
  );
}

/** An error under any other key than `err` is as likely to carry credentials. */
function withLoggedErrors<Fields extends object>(fields: Fields, outer: readonly object[] = []): Fields {
  let safe = fields;
  for (const [key, value] of Object.entries(fields)) {
    if (outer.length === 0 && key === 'err') continue;
    const logged = loggedValue(value, [...outer, fields]);
    if (Object.is(logged, value)) continue;
    if (safe === fields) safe = (Array.isArray(fields) ? [...fields] : { ...fields }) as Fields;
    Reflect.set(safe, key, logged);
  }
  return safe;
}

function loggedValue(value: unknown, outer: readonly object[]): unknown {
  if (isError(value)) return toLoggedError(value);
  if (typeof value !== 'object' || value === null || outer.length > MAX_SEARCH_DEPTH) return value;
  if (outer.includes(value)) return '[Circular]';
  // Other objects, such as a Buffer or a Date, decide for themselves how they are written.
  const isPlain = Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
  return isPlain ? withLoggedErrors(value, outer) : value;
}

function dropNotice(name: string | undefined, dropped: number): string {
  const msg = `dropped ${dropped} log lines, as standard error was not being read`;
  return `${oneLine(JSON.stringify({ level: 'warn', time: new Date().toISOString(), name, dropped, msg }))}\n`;
}

function defaultDestination(name: string | undefined): Destination {
  if (isatty(2)) return process.stderr;
  const notice = (dropped: number) => dropNotice(name, dropped);
  return { write: (line) => standardError.write(line, notice) };
}
