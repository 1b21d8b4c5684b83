import { expect, it, vi } from 'vitest';
import { parseRange } from './addresses.js';
import { AllocationTable } from './table.js';

const pair = { first: 10n, last: 11n };

it('gives a claim the same address each time that it asks, until it is released', () => {
  const table = new AllocationTable();
  expect(['a', 'a', 'b', 'c'].map((uid) => table.reserve(uid, pair))).toEqual([10n, 10n, 11n, undefined]);
  expect(table.release('a')).toEqual([10n]);
  expect(table.reserve('c', pair)).toBe(10n);
});

it('never gives one address to two overlapping ranges, nor loses it to either', () => {
  const table = new AllocationTable();
  const single = { first: 10n, last: 10n };
  expect([table.reserve('a', pair), table.reserve('b', single)]).toEqual([10n, undefined]);
  table.release('a');
  expect([table.reserve('b', single), table.reserve('c', pair), table.reserve('d', pair)]).toEqual([
    10n,
    11n,
    undefined,
  ]);
  table.release('b');
  expect(table.reserve('d', pair)).toBe(10n);
});

it('frees an address that two claims were seen with only when both have gone', () => {
  const table = new AllocationTable();
  table.hold('a', 10n);
  table.hold('b', 10n);
  expect([table.release('a'), table.release('a'), table.release('b')]).toEqual([[], [], [10n]]);
});

it.each(['2001:db8::/64', '10.0.0.0/19'])('looks at each address of %s about once for 10,000 claims', (cidr) => {
  const table = new AllocationTable();
  const range = parseRange(cidr);
  for (let index = 0n; index < 4_000n; index++) table.hold(`inherited-${index}`, range.first + index * 2n);
  const lookUps = vi.spyOn(Map.prototype, 'has');
  const given = Array.from({ length: 10_000 }, (_, index) => table.reserve(`claim-${index}`, range));
  const count = lookUps.mock.calls.length;
  lookUps.mockRestore();

  const served = given.filter((address) => address !== undefined);
  expect(new Set(served).size).toBe(cidr.includes(':') ? 10_000 : 8_192 - 4_000);
  expect(served).toHaveLength(new Set(served).size);
  expect(count).toBeGreaterThan(served.length);
  expect(count).toBeLessThan(20_000);
});
