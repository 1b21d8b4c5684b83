import { z } from 'zod';

const strings = ['', 'a', 'ab', 'abc', 'abcd', 'A', '😀', '😀😀', 'a\n', 'a\rb', 'a b', 'a\u00a0b', 'a\vb', 'é', 1];
const numbers = [-2, -1, -0.75, -0.5, -0.25, 0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 6, '1'];
const addresses = ['::', '::1', 'fd00::', '1:2:3:4:5:6:7:8', '1:2:3:4:5:6:7::', '::ffff:1.2.3.4', '::ffff:01.2.3.4'];
const notAddresses = ['1::2::3', '1:2:3:4:5:6:7', '12345::', 'fe80::1%eth0', '1.2.3.4', ''];
const variants = (object: typeof z.object | typeof z.strictObject) =>
  z.discriminatedUnion('type', [
    object({ type: z.literal('disk'), path: z.string(), size: z.int().max(10).optional() }),
    object({ type: z.literal('bucket'), url: z.string(), size: z.int().min(5) }),
  ]);
const volumes = [
  { type: 'disk', path: '/' },
  { type: 'disk', path: '/', size: 11 },
  { type: 'disk', url: 'x' },
  { type: 'bucket', url: 'x', size: 11 },
  { type: 'bucket', url: 'x', size: 4 },
  { type: 'bucket', url: 'x' },
  { type: 'tape' },
  {},
];

/** Each schema, with values on both sides of it. zod is the judge of which side. */
export const cases: Record<string, [z.ZodType, unknown[]]> = {
  lengths: [z.string().min(2).max(5).max(3), strings],
  exactLength: [z.string().length(1), strings],
  severalPatterns: [z.string().regex(/^a/).regex(/c/).endsWith('d'), strings],
  affixes: [z.string().startsWith('a.').includes('[x]').endsWith('$'), ['a.[x]$', 'a.\n[x]\n$', 'ab[x]$', 'a.x$']],
  dot: [z.string().regex(/^.+$/), strings],
  dotAll: [z.string().regex(/^.{2}$/su), strings],
  space: [z.string().regex(/^\S+\s\S+$/), strings],
  spaceInClass: [z.string().regex(/^[^\s]+$/), strings],
  notSpaceInClass: [z.string().regex(/^[\S\n]+$/), strings],
  unicodeEscapes: [z.string().regex(/^(?<one>\u00e9|\u{1f600}|\x41)$/u), strings],
  posixLookalike: [z.string().regex(/^[[:alpha:]]$/), ['a', 'a]', ':]', 'b]']],
  slashAndBrace: [z.string().regex(/^a\/b{,2}[^]*$/), ['a/b{,2}', 'a/b{,2}\n', 'a/bb']],
  lowercase: [z.string().lowercase(), strings],
  template: [z.templateLiteral([z.int(), z.enum(['Mi', 'Gi'])]), ['1Gi', '-1Mi', 'Gi', '1.5Gi', '1Gi\n']],
  customPattern: [z.stringFormat('sku', /^[A-Z]{3}$/), ['ABC', 'abc']],
  email: [z.email(), ['a.b@example.com', 'a..b@example.com', '.a@example.com', 'a@b']],
  uuid: [z.uuid(), ['123e4567-e89b-42d3-a456-426614174000', '123e4567e89b42d3a456426614174000']],
  datetime: [z.iso.datetime(), ['2024-02-29T00:00:00Z', '2023-02-29T00:00:00Z', '2024-01-01T00:00:00+01:00']],
  date: [z.iso.date(), ['2024-02-29', '2024-02-30']],
  time: [z.iso.time(), ['23:59', '23:59:59.5', '24:00']],
  duration: [z.iso.duration(), ['P1W', 'P1Y2DT3.5S', 'PT1M', 'P', 'PT', 'P1DT', 'P1W1D', 'P1D1Y', '5s']],
  hostname: [
    z.hostname(),
    ['a.b.', 'a..b', '-a', 'a'.repeat(64), ...['a', 'a.', 'ab'].map((end) => 'a.'.repeat(126) + end)],
  ],
  ipv4: [z.ipv4(), ['1.2.3.4', '1.2.3.256', '01.2.3.4']],
  ipv6: [z.ipv6(), [...addresses, ...notAddresses]],
  cidr: [z.union([z.cidrv4(), z.cidrv6()]), ['10.0.0.0/8', '10.0.0.0/33', 'fd00::/64', '::/129', '::/01', '::']],
  mac: [z.mac(), ['00:1a:2b:3c:4d:5e', '00:1A:2b:3c:4d:5e']],
  base64: [z.base64(), ['', 'YQ==', 'YR==', 'YQ=', 'YQ', 'Y===', 'YW Jj']],
  base64url: [z.base64url(), ['', 'YQ', '-_-', 'Y', 'YQ==']],

  int: [z.int(), [...numbers, 2 ** 53 - 1, 2 ** 53, -(2 ** 53)]],
  int32: [z.int32(), [2 ** 31 - 1, 2 ** 31]],
  intBetweenFractions: [z.int().gt(-1.5).max(1.5), numbers],
  positive: [z.number().positive().lt(2), numbers],
  fromHalf: [z.number().min(0.5), numbers],
  belowHalf: [z.number().lt(0.5), numbers],
  aboveMinusHalf: [z.number().gt(-0.5).lt(1.5), numbers],
  toMinusHalf: [z.number().max(-0.5), numbers],
  multiples: [z.int().multipleOf(2).multipleOf(3), numbers],
  numberMultiple: [z.number().multipleOf(2), numbers],
  boolean: [z.boolean(), [true, false, 'true']],

  literals: [z.union([z.literal('a'), z.literal('on'), z.enum(['abc'])]), [...strings, 'on', true]],
  numericEnum: [z.literal([1, 3]), numbers],
  nullableEnum: [z.enum(['a']).nullable(), ['a', 'b', null]],
  orNull: [z.union([z.string().min(2), z.null()]), ['a', 'ab', null]],
  ranges: [z.union([z.int().max(0), z.int().min(3)]), numbers],
  intOrString: [z.union([z.int().min(1), z.string().regex(/^\d+%$/)]), [...numbers, '5%', true, {}]],
  intOrKeyword: [z.union([z.literal([1, 2]), z.literal('auto')]), [...numbers, 'auto', 'autos', '\x01']],
  nullableIntOrString: [z.union([z.int(), z.string()]).nullable(), [1, 'a', null, 1.5]],
  discriminated: [variants(z.object), volumes],
  discriminatedStrict: [variants(z.strictObject), [...volumes, { type: 'disk', path: '/', url: 'x' }]],
  eitherField: [
    z.union([z.strictObject({ a: z.string() }), z.strictObject({ b: z.int() })]),
    [{ a: '' }, { b: 1 }, { a: '', b: 1 }, {}],
  ],

  list: [z.array(z.int()).min(1).max(2).readonly(), [[], [1], [1, 2, 3], ['a'], [null], {}]],
  tuple: [z.tuple([z.int(), z.int()]), [[1], [1, 2], [1, 2, 3], [1, 'a']]],
  map: [z.record(z.string(), z.int().min(1)), [{}, { 'a/b': 1 }, { a: 0 }, []]],
  mapOfAnything: [z.record(z.string(), z.unknown()), [{ a: { b: [null] }, c: null }, 'a']],
  listedKeys: [z.record(z.enum(['a', 'b']), z.int()), [{ a: 1, b: 2 }, { a: 1 }, { a: 1, b: 2, c: 3 }]],
  someKeys: [z.partialRecord(z.enum(['a', 'b']), z.int()), [{ a: 1 }, { c: 3 }]],
  strict: [z.strictObject({ a: z.int() }), [{ a: 1 }, { a: 1, b: 2 }, {}]],
  loose: [z.looseObject({ a: z.int() }), [{ a: 1, b: { c: 2 } }, { b: 2 }]],
  anything: [z.object({ a: z.unknown() }), [{ a: null }, { a: [1, { b: 2 }] }, { a: 'x' }, {}, 1]],
  lazy: [z.lazy(() => z.int()), [1, 'a']],
  madeRequired: [z.object({ a: z.int().optional() }).required(), [{ a: 1 }, {}]],
  defaults: [
    z.object({ a: z.int().default(1), b: z.object({ c: z.string().default('no') }).prefault({}) }),
    [{}, { a: 2, b: {} }, { a: 'x' }],
  ],
};
