import { ConfigMap, defineResource } from '@keelson/client';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import * as mini from 'zod/mini';
import { Ticket, TicketV2 } from '../test/operator.js';
import { customResourceDefinition, SchemaError } from './index.js';

const thing = (definition) =>
  defineResource({ group: 'example.com', version: 'v1', kind: 'Thing', plural: 'things', ...definition });
const rootOf = (definition) => customResourceDefinition(thing(definition)).spec.versions[0].schema.openAPIV3Schema;
const fieldOf = (field) => rootOf({ spec: z.object({ field }) }).properties.spec.properties.field;

const tree = z.object({ next: z.lazy(() => tree).optional() });
const endless = () => z.lazy(() => z.array(endless()));
const tagged = (a, b) =>
  z.discriminatedUnion('type', [z.object({ type: z.literal('a'), ...a }), z.object({ type: z.literal('b'), ...b })]);

describe('what a CRD cannot express', () => {
  it.for([
    ['a refinement', z.string().refine(Boolean)],
    ['a refinement', z.object({}).superRefine(() => {})],
    ['a refinement', z.string().optional().refine(Boolean)],
    ['a refinement', z.custom(Boolean)],
    ['a transform', z.string().transform(Number)],
    ['a transform', z.preprocess(String, z.string())],
    ['a transform', z.string().trim()],
    ['coercion', z.coerce.number()],
    ['.catch()', z.string().catch('')],
    ['the flag i', z.string().regex(/a/i)],
    ['the flag m', z.string().regex(/^a/m)],
    ['a lookahead', z.string().regex(/^(?!a)/)],
    ['a lookahead', z.string().regex(/(?<=a)b/)],
    ['a back-reference', z.string().regex(/(a)\1/)],
    ['the escape \\p', z.string().regex(/\p{L}/u)],
    ['add the u flag', z.string().regex(/^.{2}$/)],
    ['add the u flag', z.string().regex(/^[^a]$/)],
    ['add the u flag', z.string().regex(/😀+/)],
    ['more than 1000 repeats', z.string().regex(/(a{100}b){11}/)],
    ['escape the hyphen', z.string().regex(/[a-\s]/)],
    ['isURL(self)', z.url()],
    ['the format "jwt"', z.jwt()],
    ['the format "includes"', z.string().includes('a', { position: 2 })],
    ['the custom format "ipv6"', z.stringFormat('ipv6', Boolean)],
    ["a rule on a record's keys", z.record(z.string().min(2), z.string())],
    ["a rule on a record's keys", z.record(z.number(), z.string())],
    ['a Date', z.date()],
    ['a bigint', z.bigint()],
    ['a Set', z.set(z.string())],
    ['a Map', z.map(z.string(), z.string())],
    ['z.never()', z.never()],
    ['.catchall()', z.object({}).catchall(z.string())],
    ['an intersection', z.object({}).and(z.object({}))],
    ['a tuple of mixed types', z.tuple([z.string(), z.int()])],
    ['z.xor()', z.xor([z.string(), z.email()])],
    ['different shapes (string | boolean)', z.union([z.string(), z.boolean()])],
    ['different shapes (number | string)', z.union([z.number(), z.string()])],
    ['a multiple of 0.1', z.number().multipleOf(0.1)],
    ['beyond 64 bits', z.float32()],
    ['the literal 1.5', z.literal(1.5)],
    ['a default that varies', z.number().default(Math.random)],
    ['a default of null', z.string().nullable().default(null)],
    ['the default does not pass', z.int().min(1).default(0)],
    ['recursion', tree, '.next'],
    ['a Date', z.array(z.object({ at: z.record(z.string(), z.date()) })), '[].at[]'],
    ['shape depends on the variant', tagged({ x: z.int() }, { x: z.string() }), '.x'],
    ['only some variants have', tagged({ x: z.int().default(1) }, {}), '.x'],
  ])('is refused with its path: %s (%#)', ([problem, schema, below = '']) => {
    const path = `spec.field${below}`;
    expect(() => fieldOf(schema)).toThrow(expect.objectContaining({ name: 'SchemaError', path }));
    expect(() => fieldOf(schema)).toThrow(`things.example.com/v1: ${path}: `);
    expect(() => fieldOf(schema)).toThrow(problem);
  });

  it('includes a recursion that never repeats a schema', () => {
    expect(() => fieldOf(endless())).toThrow('recursion');
  });

  it('includes a schema of another library', () => {
    expect(() => rootOf({ spec: { '~standard': {} } })).toThrow(SchemaError);
  });

  it('includes a status that could not hold standard conditions', () => {
    expect(() => rootOf({ status: z.string() })).toThrow('status: it must be a z.object()');
    const status = z.object({ conditions: z.array(z.object({ severity: z.string() })) });
    expect(() => rootOf({ status })).toThrow('status.conditions: it must have the standard shape');
  });

  it.for(['spec.sise', 'spec.size.more', 'spec.size[]', 'spec.constructor', 'metadata.labels', 'size'])(
    'includes a rule for %s, which does not exist',
    (path) => {
      const definition = { spec: z.object({ size: z.int() }), validations: [{ path, rule: 'true' }] };
      expect(() => rootOf(definition)).toThrow(`${path}: a rule in \`validations\` is for this path, but there is no`);
    },
  );
});

describe('a schema', () => {
  it('keeps descriptions, defaults and Kubernetes extensions, and no other metadata', () => {
    const meta = { description: 'Tags.', 'x-kubernetes-list-type': 'set', examples: [['a']], id: 'tags' };
    expect(fieldOf(z.array(z.string()).meta(meta).default(['a']))).toEqual({
      type: 'array',
      items: { type: 'string' },
      description: 'Tags.',
      default: ['a'],
      'x-kubernetes-list-type': 'set',
    });
  });

  it('may be written in zod/mini', () => {
    expect(fieldOf(mini.string().check(mini.maxLength(3)))).toEqual({ type: 'string', maxLength: 3 });
  });

  it('puts a rule on one use only of a shared schema', () => {
    const name = z.string();
    const validations = [{ path: 'spec.a', rule: 'true' }];
    const { properties } = rootOf({ spec: z.object({ a: name, b: name }), validations }).properties.spec;
    expect(properties).toEqual({
      a: { type: 'string', 'x-kubernetes-validations': [{ rule: 'true' }] },
      b: { type: 'string' },
    });
  });

  it.for([
    ['ipv6', z.ipv6(), '', ['', '1:', '1:2:3:', '::', 'f', '1.2.3.4']],
    ['duration', z.iso.duration(), 'P', ['', '1Y', '1M', '1W', '1D', 'T', '1H', '1.5S']],
  ])('rewrites %s to a pattern that agrees with zod on every five-part string', ([, schema, prefix, parts]) => {
    const pattern = new RegExp(fieldOf(schema).pattern);
    const extend = (texts) => [...new Set(texts.flatMap((text) => parts.map((part) => text + part)))];
    const texts = extend(extend(extend(extend(extend([prefix])))));
    expect(texts.filter((text) => pattern.test(text)).length).toBeGreaterThan(50);
    expect(texts.filter((text) => pattern.test(text) !== schema.safeParse(text).success)).toEqual([]);
  });
});

describe('versions', () => {
  it('become one CRD, whatever their order', () => {
    const crd = customResourceDefinition(TicketV2, Ticket);
    expect(crd.spec.versions).toMatchObject([
      { name: 'v1', served: true, storage: true, subresources: { status: {} } },
      { name: 'v2', served: true, storage: false, subresources: { status: {} } },
    ]);
    expect(customResourceDefinition(Ticket, TicketV2)).toEqual(crd);
  });

  it.for([
    ['resource must be a resource', []],
    ['needs a dot', [ConfigMap]],
    ['`storage: true`, got 0', [thing({}), thing({ version: 'v2' })]],
    ['`storage: true`, got 2', [thing({ storage: true }), thing({ version: 'v2', storage: true })]],
    ['v1 is given twice', [thing({}), thing({})]],
    ['must agree on scope', [thing({}), thing({ version: 'v2', scope: 'Cluster' })]],
    ['must agree on kind', [thing({}), TicketV2]],
    ['printerColumns[0]: jsonPath', [thing({ printerColumns: [{ name: 'A', type: 'string', jsonPath: 'spec.a' }] })]],
  ])('are refused: %s', ([problem, versions]) => {
    expect(() => customResourceDefinition(...versions)).toThrow(problem);
  });
});
