import { inspect } from 'node:util';
import { MAX_TIMER_MS } from './clock.js';

/** Returns what the value should have been, or nothing when it is fine. */
export type OptionRule = (value: unknown) => string | undefined;

const rule =
  (expected: string, accepts: (value: unknown) => boolean): OptionRule =>
  (value) =>
    value === undefined || accepts(value) ? undefined : expected;

const within = (min: number, max: number) => (value: unknown) =>
  typeof value === 'number' && value >= min && value <= max;

const isObject = (value: unknown) => typeof value === 'object' && value !== null && !Array.isArray(value);

/** Rules for `checkOptions`. Each lets `undefined` pass unless it is wrapped in `required`. */
export const option = {
  rule,
  required:
    (inner: OptionRule): OptionRule =>
    (value) =>
      inner(value ?? null),
  oneOf: (...allowed: readonly string[]): OptionRule =>
    rule(allowed.map((value) => `'${value}'`).join(' or '), (value) => allowed.includes(value as string)),
  any: rule('', () => true),
  array: rule('an array', Array.isArray),
  boolean: rule('true or false', (value) => typeof value === 'boolean'),
  count: rule('a whole number above 0', (value) => Number.isInteger(value) && (value as number) > 0),
  delay: rule(`a number of milliseconds from 0 to ${MAX_TIMER_MS}`, within(0, MAX_TIMER_MS)),
  duration: rule(`a number of milliseconds from 1 to ${MAX_TIMER_MS}`, within(1, MAX_TIMER_MS)),
  function: rule('a function', (value) => typeof value === 'function'),
  object: rule('an object', isObject),
  policy: rule(
    "'fail', 'retry', 'continue' or a function",
    (value) => typeof value === 'function' || ['fail', 'retry', 'continue'].includes(value as string),
  ),
  port: rule('a port from 0 to 65535', (value) => Number.isInteger(value) && within(0, 65_535)(value)),
  prerequisites: rule(
    'an array of informers or runnables',
    (value) => Array.isArray(value) && value.every((item) => 'whenReady' in Object(item)),
  ),
  signal: rule('an AbortSignal', (value) => value instanceof AbortSignal),
  text: rule('a string that is not empty', (value) => typeof value === 'string' && value !== ''),
} as const;

/** Throws a TypeError that names the first unknown or wrong option. */
export function checkOptions(owner: string, options: unknown, rules: Readonly<Record<string, OptionRule>>): void {
  if (!isObject(options)) throw new TypeError(`${owner}: expected an object of options, got ${show(options)}`);
  const given = options as Record<string, unknown>;
  const unknown = Object.keys(given).find((name) => !Object.hasOwn(rules, name));
  if (unknown !== undefined) {
    throw new TypeError(`${owner}: unknown option "${unknown}" (known: ${Object.keys(rules).join(', ')})`);
  }
  for (const [name, check] of Object.entries(rules)) {
    const expected = check(given[name]);
    if (expected) throw new TypeError(`${owner}: ${name} must be ${expected}, got ${show(given[name])}`);
  }
}

/** Never opens an object: it may hold credentials. */
function show(value: unknown): string {
  return inspect(value, { depth: -1, maxStringLength: 80 });
}
