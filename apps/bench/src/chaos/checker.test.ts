import { describe, expect, it } from 'vitest';
import { Checker } from './checker.js';
import { IMPATIENT } from './objects.js';

const POOLS = [
  { name: 'wide', addresses: ['10.0.0.0', '10.0.0.1'] },
  { name: 'narrow', addresses: ['10.0.0.1'] },
];
const [A, B] = POOLS[0].addresses;
const TERMINATING = { deletionTimestamp: '2026-01-01T00:00:00Z' };

const claim = (uid, address?, { pool = 'wide', ...metadata } = {}) => ({
  kind: 'claim',
  object: { metadata: { name: uid, uid, ...metadata }, spec: { pool }, status: { address } },
});
const configMap = (owner, address?) => ({
  kind: 'configMap',
  object: { metadata: { name: owner, uid: `${owner}-map`, ownerReferences: [{ uid: owner }] }, data: { address } },
});
const lease = (holderIdentity, leaseTransitions) => ({
  kind: 'lease',
  object: { metadata: { name: 'lease', uid: 'lease' }, spec: { holderIdentity, leaseTransitions } },
});
const gone = (change) => ({ ...change, deleted: true });
const served = (uid, address, options?) => [
  claim(uid, undefined, options),
  claim(uid, address, options),
  configMap(uid, address),
];
const released = (uid) => [gone(configMap(uid)), gone(claim(uid))];

function check(...history) {
  const checker = new Checker(POOLS);
  history.flat().forEach((change, index) => checker.observe({ revision: index + 1, ...change }));
  return checker;
}
const rules = (checker) => checker.violations.map(({ rule }) => rule);

function rulesAtTheEnd(...history) {
  const checker = check(...history);
  checker.finish();
  return rules(checker);
}

describe('along the way', () => {
  it('accepts an address that is reused once its claim and ConfigMap have gone', () => {
    const history = [served('a', A), served('b', B), released('a'), served('c', A), claim('c', A)];
    expect(rulesAtTheEnd(...history)).toEqual([]);
    expect(check(...history).counts).toMatchObject({ claims: 3, allocations: 3, reuses: 1 });
  });

  it('names both holders, the revision and the term, once', () => {
    expect(check(lease('x', 4), served('a', A), claim('b', A), claim('b', A)).violations).toEqual([
      { rule: 'held twice', message: `${A} is in claim b (b) and in claim a (a), at revision 5 in term 4` },
    ]);
  });

  it.each([
    ['for a single revision', [served('a', A), gone(configMap('a')), claim('b', A), gone(claim('a'))]],
    ['through pools that overlap', [served('a', B), claim('b', B, { pool: 'narrow' })]],
    ['by a terminating claim', [served('a', A), claim('a', A, TERMINATING), gone(configMap('a')), claim('b', A)]],
    ['by a ConfigMap that outlived its claim', [served('a', A), gone(claim('a')), claim('b', A)]],
    ['by a later claim of the same name', [served('a', A), gone(claim('a')), claim('b', A, { name: 'a' })]],
  ])('finds an address held twice %s', (_, history) => {
    expect(rules(check(...history))).toEqual(['held twice']);
  });

  it('finds a ConfigMap that a late write brings back', () => {
    const history = [served('a', A), released('a'), configMap('a', A)];
    expect(rules(check(...history))).toEqual(['wrong ConfigMap']);
    expect(rules(check(served('a', A), released('a'), served('b', A), configMap('a', A)))).toContain('held twice');
  });

  it.each([
    ["a claim's address changes", claim('a', B), ['changed']],
    ["a claim's address is taken away", claim('a'), ['changed']],
    ["a ConfigMap's address changes", configMap('a', B), ['changed', 'wrong ConfigMap']],
    ["a ConfigMap's address is taken away", configMap('a'), ['changed']],
  ])('finds that %s', (_, change, expected) => {
    expect(rules(check(served('a', A), change))).toEqual(expected);
  });

  it('finds a ConfigMap that is made again with another address', () => {
    expect(rules(check(served('a', A), gone(configMap('a')), configMap('a', B)))).toEqual(['wrong ConfigMap']);
  });

  it('finds a ConfigMap that shows an address before its claim has it', () => {
    expect(rules(check(claim('a'), configMap('a', A), claim('a', A)))).toEqual(['wrong ConfigMap']);
  });

  it('finds an address from outside the pool', () => {
    expect(rules(check(served('a', A, { pool: 'narrow' })))).toEqual(['outside its pool']);
  });

  it('lets only an impatient claim go unserved', () => {
    expect(rules(check(claim('a', undefined, { labels: { [IMPATIENT]: '' } }), gone(claim('a'))))).toEqual([]);
    expect(rules(check(claim('a', A), gone(claim('a'))))).toEqual(['not served']);
  });

  it('counts a new holder as a leader change, but no renewal, release or re-election', () => {
    const history = [lease('x', 0), lease('x', 0), lease('x', 1), lease('', 1), lease('y', 2), lease('x', 3)];
    expect(check(history).counts.leaderChanges).toBe(2);
  });

  it('refuses a history that is out of order', () => {
    expect(() => check(claim('a'), { ...claim('b'), revision: 1 })).toThrow('revision 1 came after 1');
  });
});

describe('in the end', () => {
  it.each([
    ['a claim with no address', [claim('a')], 'not served'],
    ['a claim with no ConfigMap', [claim('a', A)], 'not served'],
    ['a claim that has lost its ConfigMap', [served('a', A), gone(configMap('a'))], 'not served'],
    ['a claim that is still terminating', [served('a', A), claim('a', A, TERMINATING)], 'left behind'],
    ['a ConfigMap with no claim', [served('a', A), gone(claim('a'))], 'left behind'],
  ])('finds %s', (_, history, rule) => {
    expect(rules(check(...history))).toEqual([]);
    expect(rulesAtTheEnd(...history)).toEqual([rule]);
  });
});
