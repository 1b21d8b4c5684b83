/** The parts of zod 4's definitions that say whether a schema converts. Read by shape, since zod is no dependency. */
interface Definition {
  readonly type?: string;
  readonly coerce?: boolean;
  readonly normalize?: boolean;
  readonly transform?: unknown;
  readonly check?: string;
  readonly checks?: readonly unknown[];
  readonly shape?: Readonly<Record<string, unknown>>;
  readonly getter?: () => unknown;
  readonly [other: string]: unknown;
}

/** The keys of a definition that hold schemas for the same value, and for its items. */
const SAME_VALUE = ['innerType', 'in', 'out', 'options', 'left', 'right'];
const EACH_ITEM = ['element', 'items', 'rest', 'keyType', 'valueType', 'catchall'];

/** These end a recursion that makes a new schema at each level, and so never meets the same one twice. */
const MAX_DEPTH = 200;
const MAX_SCHEMAS = 50_000;

/** The first place where a schema's output can differ from its input, other than by a default. */
export function findConversion(root: unknown, rootPath: string): { path: string; what: string } | undefined {
  // A Map's iterator also visits what is added meanwhile.
  const found = new Map([[root, { path: rootPath, depth: 0 }]]);
  for (const [schema, { path, depth }] of found) {
    const definition = definitionOf(schema);
    if (!definition) continue;
    const what = conversionIn(definition);
    if (what) return { path, what };
    if (depth === MAX_DEPTH || found.size > MAX_SCHEMAS) continue;
    for (const [step, inner] of innerSchemas(definition)) {
      if (!found.has(inner)) found.set(inner, { path: path + step, depth: depth + 1 });
    }
  }
  return undefined;
}

function definitionOf(schema: unknown): Definition | undefined {
  return (schema as { _zod?: { def?: Definition } } | undefined)?._zod?.def;
}

function conversionIn({ type, coerce, normalize, transform, checks = [] }: Definition): string | undefined {
  if (coerce) return 'coercion';
  if (type === 'catch') return '.catch()';
  if (type === 'pipe' && transform) return 'a transform, as in z.stringbool() or z.codec(),';
  if (type === 'transform' || type === 'success' || normalize) return 'a transform';
  const overwrites = checks.some((check) => definitionOf(check)?.check === 'overwrite');
  return overwrites ? 'a transform such as .trim()' : undefined;
}

function innerSchemas(definition: Definition): (readonly [step: string, schema: unknown])[] {
  const under = (keys: string[], step: string) =>
    keys.flatMap((key) => definition[key] ?? []).map((inner) => [step, inner] as const);
  try {
    if (definition.getter) return [['', definition.getter()]];
    const fields = Object.entries(definition.shape ?? {}).map(([name, inner]) => [`.${name}`, inner] as const);
    return [...fields, ...under(SAME_VALUE, ''), ...under(EACH_ITEM, '[]')];
  } catch (error) {
    // A lazy schema may name a constant that is declared further down, and cannot be read yet.
    if (error instanceof ReferenceError) return [];
    throw error;
  }
}
