import fc from 'fast-check';
import { expect, it } from 'vitest';
import { freezeSharing } from './freeze.js';

const isDeeplyFrozen = (value) =>
  Object.isFrozen(value) &&
  Object.values(Object(value)).every((part) => typeof part !== 'object' || isDeeplyFrozen(part));

it('freezes any JSON without changing it, whatever it is compared with', () => {
  const key = fc.constantFrom('a', 'b', '0', 'length', 'constructor', '__proto__');
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, 0, 'a'),
      fc.array(tie('value'), { maxLength: 2 }),
      fc.dictionary(key, tie('value'), { maxKeys: 2 }),
    ),
  }));
  const json = value.map((each) => JSON.stringify(each));
  const property = fc.property(json, json, (text, other) => {
    const frozen = freezeSharing(JSON.parse(text), freezeSharing(JSON.parse(other), undefined));
    expect(JSON.parse(JSON.stringify(frozen))).toEqual(JSON.parse(text));
    expect(isDeeplyFrozen(frozen)).toBe(true);
  });
  fc.assert(property, { numRuns: 2_000 });
});

it('shares the parts that have not changed', () => {
  const before = freezeSharing({ spec: { ports: [80] }, status: 1 }, undefined);
  expect(freezeSharing({ spec: { ports: [80] }, status: 2 }, before).spec).toBe(before.spec);
});
