import { isDeepStrictEqual } from 'node:util';
import { globalRegistry, safeParse, type $ZodRecord, type $ZodType, type $ZodTypes } from 'zod/v4/core';
import { plainJson } from '../manifest.js';
import { checksOf, lengthRange, stringSchema } from './checks.js';
import { mapValues, orNull, PRESERVE_UNKNOWN, STRICT, type JsonSchema } from './json-schema.js';
import { numberSchema } from './numbers.js';
import { toRe2 } from './pattern.js';
import { USE_CEL, type Field } from './schema-error.js';
import { unionSchema } from './unions.js';

/** Ends a recursion that makes a new schema at each level, and so never meets the same one twice. */
const MAX_DEPTH = 200;

const MENDS: Partial<Record<string, [what: string, mend: string]>> = {
  date: ['a Date', 'use z.iso.datetime()'],
  bigint: ['a bigint', 'use z.int(), or a string'],
  set: ['a Set', 'use z.array()'],
  map: ['a Map', 'use z.record()'],
  pipe: ['a transform or pipe', 'do it in the reconciler'],
  transform: ['a transform', 'do it in the reconciler'],
  catch: ['.catch()', 'use .default()'],
  intersection: ['an intersection', 'use .extend()'],
};

type Convert = (schema: $ZodType, field: Field) => JsonSchema;

/** Reads zod's own definitions. `z.toJSONSchema` would not do: it drops what it cannot say, and does not tell. */
export function fromZod(schema: $ZodType, field: Field, ancestors: readonly $ZodType[] = []): JsonSchema {
  if (ancestors.includes(schema) || ancestors.length > MAX_DEPTH) {
    throw field.inexpressible('recursion', 'write out a fixed depth, or end it with z.unknown()');
  }
  const converted = convertType(schema, field, (inner, at) => fromZod(inner, at, [...ancestors, schema]));
  const meta = Object.entries(globalRegistry.get(schema) ?? {});
  const kept = meta.filter(([key]) => key === 'description' || key.startsWith('x-kubernetes-'));
  const result: JsonSchema = plainJson({ ...converted, ...Object.fromEntries(kept) });
  return converted[STRICT] ? { ...result, [STRICT]: true } : result;
}

function convertType(schema: $ZodType, field: Field, convert: Convert): JsonSchema {
  const { def } = (schema as $ZodTypes)._zod;
  const checks = checksOf(schema, field);
  if ('coerce' in def && def.coerce) throw field.inexpressible('coercion', 'use the plain type');
  switch (def.type) {
    case 'string':
      return stringSchema(checks, field);
    case 'template_literal':
      return { type: 'string', pattern: toRe2(schema._zod.pattern!, field) };
    case 'number':
      return numberSchema(
        checks.map(({ _zod }) => _zod.def),
        field,
      );
    case 'boolean':
      return { type: 'boolean' };
    case 'enum':
    case 'literal':
      return literalSchema([...schema._zod.values!], field);
    case 'any':
    case 'unknown':
      return { [PRESERVE_UNKNOWN]: true, nullable: true };
    case 'array': {
      const { min, max } = lengthRange(checks);
      return { type: 'array', items: convert(def.element, field.each()), minItems: min, maxItems: max };
    }
    case 'tuple': {
      const [items, ...others] = [...def.items, ...(def.rest ? [def.rest] : [])].map((at) => convert(at, field.each()));
      if (!items || others.some((other) => !isDeepStrictEqual(other, items))) {
        throw field.inexpressible('a tuple of mixed types', 'use an object');
      }
      const minItems = def.items.findLastIndex((item) => !item._zod.optin) + 1;
      return { type: 'array', items, minItems, maxItems: def.rest ? undefined : def.items.length };
    }
    case 'object': {
      const properties = mapValues(def.shape, (inner, name) => convert(inner, field.child(name)));
      return { ...objectSchema(schema, properties), ...unknownFields(def.catchall, field) };
    }
    case 'record':
      return recordSchema(schema as $ZodRecord, field, convert);
    case 'union': {
      if (def.inclusive === false && !('discriminator' in def)) throw field.inexpressible('z.xor()', 'use z.union()');
      const options = def.options.filter((option) => option._zod.def.type !== 'null');
      const union = unionSchema(
        options.map((option) => convert(option, field)),
        field,
      );
      return options.length < def.options.length ? orNull(union) : union;
    }
    case 'nullable':
      return orNull(convert(def.innerType, field));
    case 'optional':
    case 'nonoptional':
    case 'readonly':
      return convert(def.innerType, field);
    case 'lazy':
      return convert(def.getter(), field);
    case 'default':
    case 'prefault':
      return { ...convert(def.innerType, field), default: defaultOf(def, field) };
    default:
      throw field.inexpressible(...(MENDS[def.type] ?? [`z.${def.type}()`, 'use a type that JSON has']));
  }
}

function literalSchema(values: unknown[], field: Field): JsonSchema {
  const options = values
    .filter((value) => value !== null && value !== undefined)
    .map((value): JsonSchema => {
      if (Number.isSafeInteger(value)) return { type: 'integer', enum: [value] };
      if (typeof value === 'string') return { type: 'string', enum: [value] };
      if (typeof value === 'boolean') return { type: 'boolean', enum: [value] };
      throw field.inexpressible(`the literal ${String(value)}`, 'use a string, a boolean or a whole number');
    });
  const union = unionSchema(options, field);
  return values.includes(null) ? orNull(union) : union;
}

/** zod itself says which fields are required: those that it misses in an empty object. */
function objectSchema(schema: $ZodType, properties: Record<string, JsonSchema>): JsonSchema {
  const missed = safeParse(schema, Object.create(null)).error?.issues.map(({ path }) => path[0]) ?? [];
  const required = Object.keys(properties).filter((name) => missed.includes(name));
  return { type: 'object', required: required.length > 0 ? required : undefined, properties };
}

function unknownFields(catchall: $ZodType | undefined, field: Field): JsonSchema {
  if (!catchall) return {};
  const { type } = catchall._zod.def;
  checksOf(catchall, field);
  if (type === 'never') return { [STRICT]: true };
  if (type === 'unknown' || type === 'any') return { [PRESERVE_UNKNOWN]: true };
  throw field.inexpressible('.catchall()', 'move the other keys to a z.record() field');
}

function recordSchema(schema: $ZodRecord, field: Field, convert: Convert): JsonSchema {
  const { keyType, valueType, mode } = schema._zod.def;
  const { description, type, enum: names, ...keyRules } = convert(keyType, field);
  if (type !== 'string' || Object.keys(keyRules).length > 0 || (names && mode === 'loose')) {
    throw field.inexpressible("a rule on a record's keys", `use z.string() for them, and ${USE_CEL}`);
  }
  const values = convert(valueType, field.each());
  if (names) {
    if ('default' in values) throw field.each().inexpressible('a default under listed keys', 'use z.object()');
    return { ...objectSchema(schema, Object.fromEntries(names.map((name) => [name, values]))), [STRICT]: true };
  }
  const anything = isDeepStrictEqual(values, { [PRESERVE_UNKNOWN]: true, nullable: true });
  return anything ? { type: 'object', [PRESERVE_UNKNOWN]: true } : { type: 'object', additionalProperties: values };
}

function defaultOf(def: { innerType: $ZodType; defaultValue: unknown }, field: Field): unknown {
  // `defaultValue` is a getter, which calls the author's function each time.
  const [value, again] = [def.defaultValue, def.defaultValue];
  if (!isDeepStrictEqual(value, again)) throw field.inexpressible('a default that varies', 'set it in a webhook');
  const { data, error } = safeParse(def.innerType, value);
  if (error) throw field.error(`the default does not pass the field's own schema: ${error.issues[0]?.message}`);
  // The server reads `default: null` as no default.
  if (data === null) throw field.inexpressible('a default of null', 'use .nullish()');
  return data;
}
