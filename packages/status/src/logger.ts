import { isatty } from 'node:tty';
import type { Logger } from '@keelson/lifecycle';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import pino from 'pino';
import { toLoggedError } from './logged-error.js';
import { withMethod } from './option-rules.js';
import { toReadable } from './readable-log.js';
import { oneLine } from './text.js';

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

/** A pino logger that writes on the calling thread, so that it holds no handle and loses no line at exit. */
export function createLogger(options: LoggerOptions = {}): Logger {
  checkOptions('createLogger', options, {
    name: option.text,
    level: option.oneOf('debug', 'info', 'warn', 'error', 'silent'),
    destination: withMethod('a stream', 'write'),
  });
  const { name, level = 'info', destination = standardError() } = options;
  const colour = destination.hasColors?.() ?? true;
  const format = destination.isTTY
    ? (json: string) => toReadable(json, { colour, name })
    : // JSON lets through some characters that terminals obey and that log collectors split lines on.
      (json: string) => `${oneLine(json.slice(0, -1))}\n`;
  return pino(
    {
      level,
      base: { name },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }), log: withLoggedErrors },
      serializers: { err: (thrown: unknown) => (thrown === undefined ? undefined : toLoggedError(thrown)) },
    },
    { write: (json) => void destination.write(format(json)) },
  );
}

/** An error under any other key than `err` is as likely to carry credentials. */
function withLoggedErrors(fields: Record<string, unknown>): Record<string, unknown> {
  let safe = fields;
  for (const [key, value] of Object.entries(fields)) {
    if (key !== 'err' && value instanceof Error) safe = { ...safe, [key]: toLoggedError(value) };
  }
  return safe;
}

/** Unlike `process.stderr`, pino's writer does not crash the process when the reader of a pipe has gone. */
function standardError(): Destination {
  return isatty(2) ? process.stderr : pino.destination({ dest: 2, sync: true });
}
