import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parseExactly } from './exact-json.js';

it('writes back every int64 exactly and keeps their order, however close they are and wherever they move', () => {
  const cluster = fc
    .tuple(fc.bigInt(-(2n ** 63n), 2n ** 63n), fc.array(fc.bigInt(-2_000n, 2_000n)))
    .map(([centre, offsets]) => offsets.map((offset) => centre + offset));
  const edge = fc.array(fc.bigInt(2n ** 53n - 5n, 2n ** 53n + 5n));
  fc.assert(
    fc.property(cluster, edge, (some, more) => {
      const integers = [...some, ...more, ...more.map((integer) => -integer)];
      const { value, stringify } = parseExactly(`[${integers}]`);
      expect(stringify(value.toReversed())).toBe(`[${integers.toReversed()}]`);
      expect(stringify(value.toSorted((a, b) => a - b))).toBe(`[${integers.toSorted((a, b) => Number(a - b))}]`);
    }),
  );
});

it('leaves strings, keys, fractions and safe integers alone', () => {
  const text = String.raw`{"9007199254740993":"\\","s":"\" 9007199254740992","f":0.1234567890123456,"n":[9007199254740991,9007199254740993]}`;
  const { value, stringify } = parseExactly(text);
  expect(value).toEqual(JSON.parse(text));
  expect(stringify(value)).toBe(text);
});
