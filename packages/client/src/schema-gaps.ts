import type { Resource, Schema } from './resource.js';

/** Something that a resource's schema promises, and that the installed CRD does not keep. */
export interface MissingField {
  /** Such as `spec.team`, `spec.items[].name` or, for the values of a map, `spec.zones.*.size`. */
  readonly path: string;
  /** `field`: the server prunes it. `default`: the server keeps it but never fills it in, though it is typed as present. */
  readonly lacks: 'field' | 'default';
}

/** The keywords, of JSON Schema and OpenAPI alike, that say which fields there are. */
export interface JsonSchema {
  readonly $ref?: string;
  readonly allOf?: readonly JsonSchema[];
  readonly anyOf?: readonly JsonSchema[];
  readonly oneOf?: readonly JsonSchema[];
  readonly properties?: Readonly<Record<string, JsonSchema>>;
  readonly additionalProperties?: JsonSchema | boolean;
  readonly propertyNames?: JsonSchema;
  readonly items?: JsonSchema | boolean;
  readonly prefixItems?: readonly JsonSchema[];
  readonly default?: unknown;
  readonly 'x-kubernetes-embedded-resource'?: boolean;
  readonly 'x-kubernetes-preserve-unknown-fields'?: boolean;
  readonly 'x-kubernetes-group-version-kind'?: readonly { group: string; version: string; kind: string }[];
}

/** What the server publishes for one group and version. */
export interface OpenApiDocument {
  readonly components?: { readonly schemas?: Readonly<Record<string, JsonSchema>> };
}

export type DeclaredSchemas = readonly (readonly ['spec' | 'status', JsonSchema])[];

/** The Standard JSON Schema interface. */
interface Convertible {
  readonly jsonSchema?: { input(options: { target: string; libraryOptions: object }): JsonSchema };
}

const KEEPS_EVERYTHING: JsonSchema = { 'x-kubernetes-preserve-unknown-fields': true };
const EMBEDDED_FIELDS = ['apiVersion', 'kind', 'metadata'];

/** Leaves out a schema whose library cannot describe it. */
export function declaredSchemas(resource: Resource): DeclaredSchemas {
  const convert = (schema: Schema | undefined) =>
    (schema?.['~standard'] as Convertible | undefined)?.jsonSchema?.input({
      target: 'draft-2020-12',
      libraryOptions: { unrepresentable: 'any' },
    });
  return (['spec', 'status'] as const).flatMap((part) => {
    const schema = convert(resource[part]);
    return schema ? [[part, schema] as const] : [];
  });
}

export function publishedSchemaOf(resource: Resource, document: OpenApiDocument): JsonSchema | undefined {
  return Object.values(document.components?.schemas ?? {}).find((schema) =>
    schema['x-kubernetes-group-version-kind']?.some(
      ({ group, version, kind }) => group === resource.group && version === resource.version && kind === resource.kind,
    ),
  );
}

/** Follows the server's rules of pruning. Of a missing object it names the object, and not each of its fields. */
export function findGaps(resource: Resource, schemas: DeclaredSchemas, document: OpenApiDocument): MissingField[] {
  const root = publishedSchemaOf(resource, document);
  if (!root) return [];
  const gaps = new Map<string, MissingField>();

  for (const [part, schema] of schemas) {
    const enclosing = new Set<JsonSchema>();

    /** `builtIn` is true below a reference, which a CRD cannot hold. The server does not publish its own defaults. */
    const compareField = (declared: JsonSchema, stored: JsonSchema | undefined, path: string, builtIn: boolean) => {
      if (!stored) return void gaps.set(path, { path, lacks: 'field' });
      const installed = dereference(stored, document);
      builtIn ||= installed !== stored;
      // A status and its own fields are typed as optional.
      const typedAsPresent = declared.default !== undefined && !/^status(\.[^.[]*)?$/.test(path);
      if (typedAsPresent && !builtIn && installed.default === undefined) gaps.set(path, { path, lacks: 'default' });
      compareContents(declared, installed, path, builtIn);
    };

    const compareContents = (declared: JsonSchema, installed: JsonSchema, path: string, builtIn: boolean) => {
      if (enclosing.has(declared)) return;
      enclosing.add(declared);
      const { $ref, allOf = [], anyOf = [], oneOf = [], properties = {}, prefixItems = [], items } = declared;
      for (const branch of [...($ref ? [resolve($ref, schema)] : []), ...allOf, ...anyOf, ...oneOf]) {
        compareContents(branch, installed, path, builtIn);
      }
      for (const [name, field] of Object.entries(properties)) {
        compareField(field, fieldOf(installed, name, builtIn), `${path}.${name}`, builtIn);
      }
      for (const item of [...prefixItems, items]) {
        if (typeof item === 'object') compareField(item, itemsOf(installed), `${path}[]`, builtIn);
      }
      // A map may be declared over fields that the CRD lists one by one.
      if (declared.propertyNames && typeof declared.additionalProperties === 'object' && !installed.properties) {
        compareField(declared.additionalProperties, otherFieldsOf(installed, builtIn), `${path}.*`, builtIn);
      }
      enclosing.delete(declared);
    };

    compareField(schema, fieldOf(root, part, false), part, false);
  }
  return [...gaps.values()];
}

/** The schema by which the server keeps this field, or nothing if it prunes it. */
function fieldOf(installed: JsonSchema, name: string, builtIn: boolean): JsonSchema | undefined {
  if (installed['x-kubernetes-embedded-resource'] && EMBEDDED_FIELDS.includes(name)) return KEEPS_EVERYTHING;
  const { properties = {} } = installed;
  return Object.hasOwn(properties, name) ? properties[name] : otherFieldsOf(installed, builtIn);
}

function otherFieldsOf(installed: JsonSchema, builtIn: boolean): JsonSchema | undefined {
  const { additionalProperties, properties } = installed;
  if (typeof additionalProperties === 'object') return additionalProperties;
  // A built-in type that lists no fields, such as RawExtension, holds any.
  const open = additionalProperties || installed['x-kubernetes-preserve-unknown-fields'] || (builtIn && !properties);
  return open ? KEEPS_EVERYTHING : undefined;
}

/** A list that preserves unknown fields does so for its items. */
function itemsOf(installed: JsonSchema): JsonSchema {
  if (typeof installed.items !== 'object') return KEEPS_EVERYTHING;
  return installed['x-kubernetes-preserve-unknown-fields']
    ? { ...installed.items, ...KEEPS_EVERYTHING }
    : installed.items;
}

/** The server wraps a reference in `allOf` to put a description beside it. */
function dereference(schema: JsonSchema, document: OpenApiDocument): JsonSchema {
  const reference = schema.$ref ?? schema.allOf?.[0]?.$ref;
  return reference ? resolve(reference, document) : schema;
}

function resolve(reference: string, document: object): JsonSchema {
  const steps = reference.split('/').slice(1);
  const found = steps.reduce<unknown>(
    (at, step) => (at as Record<string, unknown> | undefined)?.[step.replaceAll('~1', '/').replaceAll('~0', '~')],
    document,
  );
  return found ?? {};
}
