export const PRESERVE_UNKNOWN = 'x-kubernetes-preserve-unknown-fields';
export const INT_OR_STRING = 'x-kubernetes-int-or-string';
export const CEL_RULES = 'x-kubernetes-validations';
/** Marks an object that refuses unknown fields. Only unions need to know, and a symbol never reaches the JSON. */
export const STRICT = Symbol('strict');

/** The part of OpenAPI v3 that a CRD may hold. */
export interface JsonSchema {
  type?: 'string' | 'integer' | 'number' | 'boolean' | 'array' | 'object';
  description?: string;
  default?: unknown;
  nullable?: boolean;
  properties?: Record<string, JsonSchema>;
  additionalProperties?: JsonSchema;
  items?: JsonSchema;
  required?: string[];
  enum?: unknown[];
  format?: string;
  pattern?: string;
  minLength?: number;
  maxLength?: number;
  minItems?: number;
  maxItems?: number;
  minimum?: number;
  maximum?: number;
  exclusiveMinimum?: boolean;
  exclusiveMaximum?: boolean;
  multipleOf?: number;
  allOf?: JsonSchema[];
  anyOf?: JsonSchema[];
  oneOf?: JsonSchema[];
  not?: JsonSchema;
  [CEL_RULES]?: { rule: string; message?: string }[];
  [STRICT]?: boolean;
  [extension: `x-kubernetes-${string}`]: unknown;
}

const VALUE_KEYWORD = /^(required|enum|format|pattern|multipleOf|not|(all|any|one)Of|(min|max|exclusive).+)$/;

export function mapValues<A, B>(record: Readonly<Record<string, A>>, map: (value: A, key: string) => B) {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, map(value, key)]));
}

/** The rules on values alone, which is all that Kubernetes allows inside `allOf`, `anyOf`, `oneOf` and `not`. */
export function constraintsOf(schema: JsonSchema): JsonSchema {
  const constraints: JsonSchema = Object.fromEntries(Object.entries(schema).filter(([key]) => VALUE_KEYWORD.test(key)));
  if (schema.properties) constraints.properties = mapValues(schema.properties, constraintsOf);
  if (schema.items) constraints.items = constraintsOf(schema.items);
  return constraints;
}

/** What `constraintsOf` leaves behind, less the descriptions. */
export function structureOf(schema: JsonSchema): JsonSchema {
  const structure: JsonSchema = Object.fromEntries(
    Object.entries(schema).filter(([key]) => !VALUE_KEYWORD.test(key) && key !== 'description'),
  );
  if (schema.properties) structure.properties = mapValues(schema.properties, structureOf);
  if (schema.items) structure.items = structureOf(schema.items);
  return structure;
}

/** Adds rules to a schema. One whose keyword is taken goes under `allOf`, so that both hold. */
export function constrain(schema: JsonSchema, ...rules: JsonSchema[]): JsonSchema {
  return rules.reduce(
    (result, rule) =>
      Object.keys(rule).some((keyword) => keyword in result)
        ? { ...result, allOf: [...(result.allOf ?? []), rule] }
        : { ...result, ...rule },
    schema,
  );
}

/** The server checks `null` against an `enum`, where it matches nothing, but not against `allOf`. */
export function orNull({ enum: values, ...schema }: JsonSchema): JsonSchema {
  return { ...constrain(schema, values ? { allOf: [{ enum: values }] } : {}), nullable: true };
}
