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

function errorLines(outermost: LoggedError): string[] {
  const lines: string[] = [];
  let said = '';
  for (let error: LoggedError | undefined = outermost; error; error = error.cause) {
    const { type, reason = type, message, stack = '' } = error;
    if (error === outermost) lines.push(`${reason}: ${message}`);
    else if (!said.includes(message)) lines.push(`caused by ${reason}: ${message}`);
    said += message;
    if (!BUGS.includes(type)) continue;
    // The stack begins with the message, whose own lines could pass for frames.
    const frames = stack.split('\n').slice(message.split('\n').length);
    lines.push(...frames.slice(0, 5).map((frame) => `  ${frame.trim()}`));
  }
  return lines;
}
