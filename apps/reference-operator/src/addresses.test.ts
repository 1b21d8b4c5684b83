import { expect, it } from 'vitest';
import { formatAddress, overlaps, parseAddress, parseRange } from './addresses.js';

it.each([
  ['10.0.0.0/29', '10.0.0.0', '10.0.0.7'],
  ['10.0.0.5/24', '10.0.0.0', '10.0.0.255'],
  ['192.0.2.1/32', '192.0.2.1', '192.0.2.1'],
  ['0.0.0.0/0', '0.0.0.0', '255.255.255.255'],
  ['2001:DB8:0:0::/64', '2001:db8::', '2001:db8::ffff:ffff:ffff:ffff'],
  ['::/0', '::', 'ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff'],
])('takes every address of %s as usable', (cidr, first, last) => {
  const range = parseRange(cidr);
  expect([range.first, range.last].map(formatAddress)).toEqual([first, last]);
  expect([first, last].map(parseAddress)).toEqual([range.first, range.last]);
});

it.each(['', '10.0.0.0', '10.0.0.0/33', '10.0.0.256/24', '2001:db8::/129', 'office/24'])('refuses %j', (cidr) => {
  expect(parseRange(cidr)).toBeUndefined();
});

it.each([
  ['10.0.0.0/24', '10.0.0.255/32', true],
  ['10.0.0.0/24', '10.0.1.0/24', false],
  ['0.0.0.0/0', '::/0', false],
])('knows whether %s overlaps %s', (a, b, expected) => {
  expect(overlaps(parseRange(a), parseRange(b))).toBe(expected);
  expect(overlaps(parseRange(b), parseRange(a))).toBe(expected);
});
