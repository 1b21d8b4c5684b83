import type { LoggedError } from './logged-error.js';
import { oneLine } from './text.js';

const DIM = 2;
const LEVEL_COLOURS: Readonly<Record<string, number>> = { debug: 34, info: 32, warn: 33, error: 31 };
/** Errors of these types are bugs, which the message alone does not locate. */
const BUGS = ['TypeError', 'RangeError', 'ReferenceError', 'SyntaxError'];
const INDENT = ' '.repeat(4);

export interface ReadableOptions {
  readonly colour: boolean;
  /** The logger's own name, which a person at the terminal knows already. */
  readonly name?: string;
}

/** Turns one JSON line into a line for people, with an indented line for each cause. */
export function toReadable(json: string, options: ReadableOptions): string {
  const { time, level, msg = '', err, ...fields } = JSON.parse(json) as Record<string, unknown>;
  const paint = (code: number, text: string) =>
    options.colour ? `\x1b[${code}m${oneLine(text)}\x1b[0m` : oneLine(text);
  const pairs = Object.entries(fields)
    .filter(([key, value]) => key !== 'name' || value !== options.name)
    .map(([key, value]) => paint(DIM, `${key}=${show(value)}`));
  const head = [
    paint(DIM, String(time).slice(11, 23)),
    paint(LEVEL_COLOURS[String(level)] ?? DIM, String(level).toUpperCase().padEnd(5)),
    oneLine(String(msg)),
    ...pairs,
  ];
  const below = err ? errorLines(err as LoggedError).map((line) => INDENT + oneLine(line)) : [];
  return `${[head.join(' '), ...below].join('\n')}\n`;
}

function show(value: unknown): string {
  return typeof value === 'string' && /^[^\s"=]+$/.test(value) ? value : JSON.stringify(value);
}

/** `said` is the text of the errors around this one, which is not repeated. */
function errorLines(error: LoggedError, lead = '', said?: string): string[] {
  const { type, reason = type, message, stack = '', cause, errors = [], moreErrors } = error;
  const saidHere = `${said ?? ''}\n${message}`;
  // The stack begins with the message, whose own lines could pass for frames.
  const frames = BUGS.includes(type) ? stack.split('\n').slice(message.split('\n').length) : [];
  return [
    ...(said?.includes(message) ? [] : [`${lead}${reason}: ${message}`]),
    ...frames.slice(0, 5).map((frame) => `  ${frame.trim()}`),
    ...errors.flatMap((inner) => errorLines(inner, '- ', saidHere)).map((line) => `  ${line}`),
    ...(moreErrors ? [`  - and ${moreErrors} more`] : []),
    ...(cause ? errorLines(cause, 'caused by ', saidHere) : []),
  ];
}
