import { expect, it } from 'vitest';
import { compareQuantities, parseQuantity, Quantity } from './quantity.js';

it.for([
  ['500m', 0.5],
  ['1.5Gi', 1_610_612_736],
  [2, 2],
  ['.1', 0.1],
  ['5.', 5],
  ['-1k', -1_000],
  ['1E', 1e18],
  ['1E3', 1_000],
  ['12e-3', 0.012],
  ['0.1n', 1e-9],
])('reads %s', ([text, value]) => {
  expect([parseQuantity(text), Quantity.safeParse(text).success]).toEqual([value, true]);
});

it.for(['', '1 Gi', '1GB', '1K', '1ki', 'Gi', '1e', '1e999999999', '1'.repeat(65), NaN, undefined])(
  'refuses %s',
  (text) => {
    expect(() => parseQuantity(text)).toThrow('is not a quantity');
    expect(Quantity.safeParse(text).success).toBe(false);
  },
);

it('compares exactly, beyond what a number holds', () => {
  const pairs = [
    ['1Gi', '1024Mi'],
    ['1G', '1Gi'],
    ['9007199254740993', '8Pi'],
    [0.5, '500m'],
  ];
  expect(pairs.map(([a, b]) => compareQuantities(a, b))).toEqual([0, -1, 1, 0]);
});
