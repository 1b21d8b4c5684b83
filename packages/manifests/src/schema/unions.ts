import { isDeepStrictEqual } from 'node:util';
import {
  constrain,
  constraintsOf,
  INT_OR_STRING,
  orNull,
  STRICT,
  structureOf,
  type JsonSchema,
} from './json-schema.js';
import { exactly } from './numbers.js';
import { escapeText } from './pattern.js';
import type { Field } from './schema-error.js';

const allEqual = (values: readonly unknown[]) => values.every((value) => isDeepStrictEqual(value, values[0]));

/** A CRD gives each field one type. So the variants share one structure, and only their rules are alternatives. */
export function unionSchema(options: readonly JsonSchema[], field: Field): JsonSchema {
  const variants = options.map(({ nullable, ...variant }) => variant);
  const union = merge(variants, field);
  return options.some(({ nullable }) => nullable) ? orNull(union) : union;
}

function merge(variants: JsonSchema[], field: Field): JsonSchema {
  const [first] = variants;
  if (!first) throw field.inexpressible('a field that has no value, or only null', 'give it a type');
  if (variants.length === 1) return first;
  if (variants.every(({ properties }) => properties)) return mergeObjects(variants, field);
  if (allEqual(variants.map(structureOf))) {
    const structure = structureOf(first);
    if (variants.every((variant) => isDeepStrictEqual(Object.keys(constraintsOf(variant)), ['enum']))) {
      return { ...structure, enum: [...new Set(variants.flatMap((variant) => variant.enum))] };
    }
    return { ...structure, anyOf: variants.map(constraintsOf) };
  }
  const integers = variants.filter(({ type }) => type === 'integer');
  const strings = variants.filter(({ type }) => type === 'string');
  if (integers.length > 0 && strings.length > 0 && integers.length + strings.length === variants.length) {
    return intOrString(merge(integers, field), merge(strings, field), field);
  }
  const types = variants.map(({ type }) => type ?? 'any').join(' | ');
  throw field.inexpressible(`variants of different shapes (${types})`, 'give each shape a field of its own');
}

function intOrString(integer: JsonSchema, string: JsonSchema, field: Field): JsonSchema {
  if ([integer, string].some((side) => Object.keys(structureOf(side)).length > 1)) {
    throw field.inexpressible('a default or an extension on one variant', 'put it on the union');
  }
  return constrain(
    { [INT_OR_STRING]: true },
    withoutEnums(constraintsOf(integer)),
    withoutEnums(constraintsOf(string)),
  );
}

/** Rules on numbers pass over strings, and the reverse. An `enum` does not, so it becomes such a rule. */
function withoutEnums({ enum: values, ...rules }: JsonSchema): JsonSchema {
  if (rules.allOf) rules.allOf = rules.allOf.map(withoutEnums);
  if (rules.anyOf) rules.anyOf = rules.anyOf.map(withoutEnums);
  return constrain(rules, values ? enumRule(values) : {});
}

function enumRule(values: unknown[]): JsonSchema {
  return typeof values[0] === 'string'
    ? { pattern: `^(${(values as string[]).map(escapeText).join('|')})$` }
    : { anyOf: (values as number[]).map(exactly) };
}

function mergeObjects(variants: JsonSchema[], field: Field): JsonSchema {
  const shells = variants.map(({ properties, ...shell }) => structureOf(shell));
  if (!allEqual(shells)) throw field.inexpressible('a union of loose and other objects', 'make all variants alike');

  const names = [...new Set(variants.flatMap(({ properties }) => Object.keys(properties!)))];
  const has = (variant: JsonSchema, name: string) => Object.hasOwn(variant.properties!, name);
  const disputed = new Set<string>();
  const properties = names.map((name): [string, JsonSchema] => {
    const forms = variants.filter((variant) => has(variant, name)).map((variant) => variant.properties![name]!);
    const defaults = variants.map((variant) => (has(variant, name) ? variant.properties![name]!.default : undefined));
    if (!allEqual(defaults)) {
      throw field.child(name).inexpressible('a default that only some variants have', 'use .optional()');
    }
    if (allEqual(forms)) return [name, forms[0]!];
    if (!allEqual(forms.map(structureOf))) {
      throw field.child(name).inexpressible('a field whose shape depends on the variant', 'give each its own name');
    }
    disputed.add(name);
    // Listing a discriminator's values here too gives a plain message for a wrong one.
    const shared = forms.every((form) => form.enum) ? merge(forms, field.child(name)) : structureOf(forms[0]!);
    return [name, { description: forms.find(({ description }) => description)?.description, ...shared }];
  });

  const anyOf = variants.map((variant) => {
    const rules = constraintsOf(variant);
    rules.properties = Object.fromEntries(Object.entries(rules.properties!).filter(([name]) => disputed.has(name)));
    // Pruning knows only the merged fields, so it would let another variant's through.
    const foreign = variant[STRICT] ? names.filter((name) => !has(variant, name)) : [];
    return constrain(
      rules,
      foreign.length > 0 ? { not: { anyOf: foreign.map((name) => ({ required: [name] })) } } : {},
    );
  });
  const strict = variants.every((variant) => variant[STRICT]);
  return { ...shells[0], properties: Object.fromEntries(properties), anyOf, ...(strict && { [STRICT]: true }) };
}
