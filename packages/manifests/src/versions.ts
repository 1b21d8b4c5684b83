import { PRESERVE_UNKNOWN, type JsonSchema } from './schema/json-schema.js';

/** An entry of a CRD's `spec.versions`. */
export interface CrdVersion {
  readonly name: string;
  readonly storage: boolean;
  readonly schema: { readonly openAPIV3Schema: JsonSchema };
}

/** What the server makes of a field that it keeps without a schema. */
const ANYTHING: JsonSchema = { [PRESERVE_UNKNOWN]: true };

/**
 * Without a conversion webhook, the server changes an object's `apiVersion` and prunes what the new version does not
 * know. A field that the stored version lacks is never stored, and one that another version lacks is erased by any write
 * through that version. Returns a sentence for each such loss.
 */
export function lossesWithoutConversion(versions: readonly CrdVersion[]): string[] {
  const stored = versions.find(({ storage }) => storage)!;
  const losses = (from: CrdVersion, to: CrdVersion) => {
    const paths = lostPaths(prunable(from), prunable(to), '');
    return paths.length > 0 ? [`${to.name} cannot hold ${paths.join(', ')} of ${from.name}`] : [];
  };
  return versions.flatMap((other) => (other === stored ? [] : [...losses(other, stored), ...losses(stored, other)]));
}

/** The server keeps all of `metadata`, whichever of its fields a version names in order to put a rule on them. */
function prunable({ schema: { openAPIV3Schema: root } }: CrdVersion): JsonSchema {
  return { ...root, properties: { ...root.properties, metadata: ANYTHING } };
}

/** The paths at which `from` takes a value that `to` has no place for. */
function lostPaths(from: JsonSchema, to: JsonSchema | undefined, path: string): string[] {
  if (!to) return [path];
  if (!to.type && to[PRESERVE_UNKNOWN]) return [];
  if (from.type && to.type && jsonType(from) !== jsonType(to)) return [`${path} (${from.type})`];
  const below = (name: string) => (path ? `${path}.${name}` : name);
  const named = Object.entries(from.properties ?? {}).flatMap(([name, field]) => {
    const isNamed = to.properties && Object.hasOwn(to.properties, name);
    return lostPaths(field, isNamed ? to.properties![name] : otherFields(to), below(name));
  });
  const others = otherFields(from);
  return [
    ...named,
    ...(others ? lostPaths(others, otherFields(to), below('*')) : []),
    ...(from.items ? lostPaths(from.items, to.items, `${path}[]`) : []),
  ];
}

const jsonType = ({ type }: JsonSchema) => (type === 'integer' ? 'number' : type);

/** The schema of the fields that an object does not name, if it keeps any. */
function otherFields(schema: JsonSchema): JsonSchema | undefined {
  return schema.additionalProperties ?? (schema[PRESERVE_UNKNOWN] ? ANYTHING : undefined);
}
