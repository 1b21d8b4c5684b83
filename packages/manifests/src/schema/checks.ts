import type { $ZodCheck, $ZodChecks, $ZodType } from 'zod/v4/core';
import { constrain, type JsonSchema } from './json-schema.js';
import { USE_CEL, type Field } from './schema-error.js';
import { formatRules } from './strings.js';

const LENGTH_CHECKS = ['min_length', 'max_length', 'length_equals'];
const EXPRESSIBLE: Partial<Record<string, string[]>> = {
  string: [...LENGTH_CHECKS, 'string_format'],
  array: LENGTH_CHECKS,
  number: ['greater_than', 'less_than', 'multiple_of', 'number_format'],
};

/** A schema's checks. It throws for one that is not known to be expressible, so a new kind is never dropped. */
export function checksOf(schema: $ZodType, field: Field): $ZodChecks[] {
  const { def } = schema._zod;
  // A format such as `z.email()` is its own first check.
  const all = [...('check' in def ? [schema] : []), ...(def.checks ?? [])] as $ZodCheck[];
  const checks = all.filter((check) => !['describe', 'meta'].includes(check._zod.def.check));
  for (const { check } of checks.map(({ _zod }) => _zod.def)) {
    if (EXPRESSIBLE[def.type]?.includes(check)) continue;
    if (check === 'overwrite') throw field.inexpressible('a transform such as .trim()', 'do it in the reconciler');
    throw field.inexpressible(check === 'custom' ? 'a refinement' : `the check ${check} on ${def.type}`, USE_CEL);
  }
  return checks as $ZodChecks[];
}

export function stringSchema(checks: readonly $ZodChecks[], field: Field): JsonSchema {
  const { min, max } = lengthRange(checks);
  const formats = checks.filter((check) => check._zod.def.check === 'string_format');
  const rules = formats.flatMap((check) => formatRules(check, field));
  return constrain({ type: 'string', minLength: min, maxLength: max }, ...rules);
}

export function lengthRange(checks: readonly $ZodChecks[]): { min?: number; max?: number } {
  let [min, max] = [0, Infinity];
  for (const def of checks.map(({ _zod }) => _zod.def)) {
    if (def.check === 'min_length') min = Math.max(min, def.minimum);
    if (def.check === 'max_length') max = Math.min(max, def.maximum);
    if (def.check === 'length_equals') [min, max] = [Math.max(min, def.length), Math.min(max, def.length)];
  }
  return { min: min > 0 ? Math.ceil(min) : undefined, max: max < Infinity ? Math.floor(max) : undefined };
}
