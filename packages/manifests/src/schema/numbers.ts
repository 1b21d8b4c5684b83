import { util, type $ZodChecks } from 'zod/v4/core';
import { constrain, type JsonSchema } from './json-schema.js';
import { USE_CEL, type Field } from './schema-error.js';

type Check = $ZodChecks['_zod']['def'];

interface Bound {
  value: number;
  inclusive: boolean;
}

export const exactly = (value: number): JsonSchema => ({ minimum: value, maximum: value });

export function numberSchema(checks: readonly Check[], field: Field): JsonSchema {
  const lower: Bound[] = [];
  const upper: Bound[] = [];
  const multiples: JsonSchema[] = [];
  let whole = false;
  for (const check of checks) {
    if (check.check === 'greater_than') lower.push({ value: Number(check.value), inclusive: check.inclusive });
    if (check.check === 'less_than') upper.push({ value: Number(check.value), inclusive: check.inclusive });
    if (check.check === 'number_format') {
      whole ||= check.format.includes('int');
      if (check.format === 'float64') continue;
      const [minimum, maximum] = util.NUMBER_FORMAT_RANGES[check.format];
      lower.push({ value: minimum, inclusive: true });
      upper.push({ value: maximum, inclusive: true });
    }
    if (check.check === 'multiple_of') {
      const multipleOf = Math.abs(Number(check.value));
      if (!Number.isSafeInteger(multipleOf) || multipleOf === 0) {
        throw field.inexpressible(`a multiple of ${check.value}`, 'count in a smaller unit, with z.int()');
      }
      multiples.push({ multipleOf });
    }
  }
  const bounds = [boundRule('minimum', lower, whole, field), boundRule('maximum', upper, whole, field)];
  return constrain({ type: whole ? 'integer' : 'number' }, ...bounds.flat(), ...multiples);
}

function boundRule(keyword: 'minimum' | 'maximum', bounds: Bound[], whole: boolean, field: Field): JsonSchema[] {
  const sign = keyword === 'minimum' ? 1 : -1;
  const [tightest] = bounds
    .filter(({ value }) => sign * value !== -Infinity)
    .sort((a, b) => sign * (b.value - a.value) || Number(a.inclusive) - Number(b.inclusive));
  if (!tightest) return [];
  const { value, inclusive } = tightest;
  if (!(Math.abs(value) < 2 ** 63)) throw field.inexpressible(`the bound ${value}, which is beyond 64 bits`, USE_CEL);
  if (whole) return [{ [keyword]: sign * (inclusive ? Math.ceil(sign * value) : Math.floor(sign * value) + 1) }];

  const exclusive = keyword === 'minimum' ? { exclusiveMinimum: true } : { exclusiveMaximum: true };
  const rule = { [keyword]: value, ...(inclusive ? {} : exclusive) };
  // The server drops a bound's fraction before it compares a whole number with it, and so may misjudge that one number.
  const truncated = Math.trunc(value);
  const passes = sign * truncated > sign * value;
  if (truncated === value || passes === inclusive) return [rule];
  return passes ? [{ anyOf: [rule, exactly(truncated)] }] : [rule, { not: exactly(truncated) }];
}
