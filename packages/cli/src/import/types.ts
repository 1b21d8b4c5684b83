// Text from a CRD reaches the output only through `JSON.stringify` and `docComment`. No global name is used, as a kind may shadow it.

export interface Schema {
  readonly type?: unknown;
  readonly description?: unknown;
  readonly default?: unknown;
  readonly nullable?: unknown;
  readonly enum?: unknown;
  readonly required?: unknown;
  readonly items?: Schema | null;
  readonly properties?: Readonly<Record<string, Schema | null>> | null;
  readonly additionalProperties?: Schema | boolean;
  readonly [extension: `x-kubernetes-${string}`]: unknown;
}

const MAX_DEPTH = 100;
const SCALARS = new Map([
  ['string', 'string'],
  ['boolean', 'boolean'],
  ['integer', 'number'],
  ['number', 'number'],
]);
const TYPE_META: Schema['properties'] = {
  apiVersion: { type: 'string' },
  kind: { type: 'string' },
  metadata: { type: 'object' },
};

export function docComment(description: unknown, indent: string): string {
  if (typeof description !== 'string' || !description.trim()) return '';
  const lines = description
    .trim()
    .replaceAll('*/', '*\\/')
    // A tag such as `@ts-ignore` would speak to the compiler.
    .replace(/(?<![\w\\])@/g, '\\@')
    .split(/[\n\u2028\u2029]/)
    .map((line) =>
      line
        .replaceAll('\t', '  ')
        .replace(/[\p{Cc}\p{Bidi_Control}]/gu, '')
        .trimEnd(),
    );
  if (lines.length === 1) return `${indent}/** ${lines[0]} */\n`;
  return `${indent}/**\n${lines.map((line) => `${indent} * ${line}`.trimEnd()).join('\n')}\n${indent} */\n`;
}

/** The body of an object type. A field with a default is optional, since whoever writes the object can leave it out. */
export function fieldsOf(schema: Schema, outer: string): string {
  const indent = `${outer}  `;
  if (indent.length > 2 * MAX_DEPTH) throw new Error(`a schema is nested over ${MAX_DEPTH} levels deep`);
  const { additionalProperties: values, required } = schema;
  const isEmbedded = schema['x-kubernetes-embedded-resource'];
  const properties = Object.entries({ ...(isEmbedded ? TYPE_META : {}), ...schema.properties });
  const fields = properties.map(([name, field]) => {
    const key = /^[A-Za-z_$][\w$]*$/.test(name) ? name : JSON.stringify(name);
    const isRequired = Array.isArray(required) && required.includes(name) && field?.default === undefined;
    return `${docComment(field?.description, indent)}${indent}${key}${isRequired ? '' : '?'}: ${typeOf(field ?? {}, indent)};\n`;
  });
  const isOpen = values || schema['x-kubernetes-preserve-unknown-fields'] || !schema.properties;
  const others = typeof values === 'object' && values && fields.length === 0 ? typeOf(values, indent) : 'unknown';
  return `{\n${fields.join('')}${isOpen ? `${indent}[key: string]: ${others};\n` : ''}${outer}}`;
}

function typeOf(schema: Schema, indent: string): string {
  const options = optionsOf(schema, indent);
  return [...new Set([...options, ...(schema.nullable ? ['null'] : [])])].join(' | ');
}

function optionsOf(schema: Schema, indent: string): string[] {
  const { type, enum: values } = schema;
  const isLiteral = (value: unknown) => value === null || typeof value !== 'object';
  if (Array.isArray(values) && values.length > 0 && values.every(isLiteral))
    return values.map((value) => JSON.stringify(value));
  if (schema['x-kubernetes-int-or-string']) return ['number', 'string'];
  if (type === 'array') {
    const items = schema.items ?? {};
    const item = typeOf(items, indent);
    return [items.nullable || !/^\w+$|\}$|\]$/.test(item) ? `(${item})[]` : `${item}[]`];
  }
  if (type === 'object' || schema.properties) return [fieldsOf(schema, indent)];
  return [SCALARS.get(type as string) ?? 'unknown'];
}
