import type { Resource } from '@keelson/client';
import { resourceName, type Schema } from '@keelson/client/internal';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import { safeParse, type $ZodType } from 'zod/v4/core';
import { conditionsSchema } from './conditions.js';
import { fromZod } from './from-zod.js';
import { CEL_RULES, constraintsOf, PRESERVE_UNKNOWN, type JsonSchema } from './json-schema.js';
import { Field } from './schema-error.js';

const OBSERVED_GENERATION: JsonSchema = {
  type: 'integer',
  format: 'int64',
  description: 'The metadata.generation that was last reconciled, or -1 before the first time.',
};

const CREATED_ONCE: JsonSchema = {
  type: 'object',
  description: 'What the operator has made outside the cluster, by name.',
  additionalProperties: {
    type: 'object',
    properties: { token: { type: 'string' }, id: { type: 'string' }, pending: { type: 'boolean' } },
  },
};

/** The `openAPIV3Schema` of one version. */
export function rootSchema(resource: Resource, { standardStatus = false } = {}): JsonSchema {
  const owner = `${resourceName(resource)}/${resource.version}`;
  const spec = partSchema(resource.spec, new Field(owner, 'spec'));
  const status = statusSchema(resource.status, new Field(owner, 'status'));
  if (standardStatus) {
    // On the status itself: a default of the field alone does not apply while there is no status.
    status.default = { ...(status.default as object), observedGeneration: -1 };
    status.properties = { ...status.properties, observedGeneration: OBSERVED_GENERATION, createdOnce: CREATED_ONCE };
  }
  const metadata: JsonSchema = { type: 'object' };
  const root: JsonSchema = {
    type: 'object',
    ...(!resource.spec && !resource.status && { [PRESERVE_UNKNOWN]: true }),
    properties: { apiVersion: { type: 'string' }, kind: { type: 'string' }, metadata, spec, status },
  };

  for (const [index, validation] of (resource.validations ?? []).entries()) {
    const rules = { path: option.text, rule: option.required(option.text), message: option.text };
    checkOptions(`${owner}: validations[${index}]`, validation, rules);
    const { path, rule, message } = validation;
    // The only metadata that a CRD may constrain.
    const [, name] = /^metadata\.(name|generateName)$/.exec(path ?? '') ?? [];
    if (name) (metadata.properties ??= {})[name] ??= { type: 'string' };
    const target =
      path === undefined ? root : find(root, path, new Field(owner, path), 'a rule in `validations` is for this path');
    (target[CEL_RULES] ??= []).push({ rule, message });
  }

  if (spec.default !== undefined) return root;
  // The server refuses a CRD whose default breaks a CEL rule, and only the server can tell whether `{}` does.
  const emptyPasses = !spec[CEL_RULES] && (!resource.spec || safeParse(asZod(resource.spec), {}).success);
  if (emptyPasses) spec.default = {};
  else if (!resource.spec || !safeParse(asZod(resource.spec), undefined).success) root.required = ['spec'];
  return root;
}

const asZod = (schema: Schema) => schema as unknown as $ZodType;

function partSchema(schema: Schema | undefined, field: Field): JsonSchema {
  if (!schema) return { type: 'object', [PRESERVE_UNKNOWN]: true };
  if (!('_zod' in schema)) throw field.error('a CRD can be generated only from a zod 4 schema');
  return fromZod(asZod(schema), field);
}

/** A status is written in parts, so none of its own fields can be required. */
function statusSchema(schema: Schema | undefined, field: Field): JsonSchema {
  const { required, ...status } = partSchema(schema, field);
  if (status.type !== 'object' || status.additionalProperties || status.anyOf) {
    throw field.error('it must be a z.object(), since it holds conditions and is written in parts');
  }
  const conditions = conditionsSchema();
  const listed = status.properties?.conditions;
  if (listed) {
    const standard = conditions.items!.properties!;
    const fits = ([name, { type }]: [string, JsonSchema]) =>
      type === standard[name]?.type || (name === 'observedGeneration' && type === 'number');
    if (!listed.items?.properties || !Object.entries(listed.items.properties).every(fits)) {
      throw field.child('conditions').error('it must have the standard shape: leave it out, and it is added');
    }
    conditions.allOf = [constraintsOf(listed)];
  }
  return { ...status, properties: { ...status.properties, conditions } };
}

/** `use` says who asks, for the error if there is no such field. */
export function find(root: JsonSchema, path: string, field: Field, use: string): JsonSchema {
  if (path === 'metadata') throw field.error('a rule can be put on metadata.name or metadata.generateName only');
  let schema = root;
  for (const step of path.split(/\.|(?=\[\])/)) {
    const { properties = {}, items, additionalProperties } = schema;
    const each = items ?? additionalProperties;
    const next = step === '[]' ? each : Object.hasOwn(properties, step) ? properties[step] : undefined;
    if (!next) {
      const known = (each ? ['[]'] : Object.keys(properties)).join(', ') || 'none';
      throw field.error(`${use}, but there is no "${step}" (known: ${known})`);
    }
    schema = next;
  }
  return schema;
}
