import { describe, expect, it } from 'vitest';
import { Checker } from './checker.js';
import { FOREIGN_FINALIZER, IMPATIENT, INVALID_HOSTNAME, LET_GO, OPERATOR_FINALIZER } from './objects.js';
import { STALL_MS } from './rules/liveness.js';

const POOLS = [
  { name: 'wide', addresses: ['10.0.0.0', '10.0.0.1'] },
  { name: 'narrow', addresses: ['10.0.0.1'] },
];
const [A, B] = POOLS[0].addresses;
const TERMINATING = { deletionTimestamp: '2026-01-01T00:00:00Z' };
const INVALID = { hostname: INVALID_HOSTNAME };
const ALLOCATED = { ready: ['True', 'Allocated'] };
const EXHAUSTED = { ready: ['False', 'PoolExhausted'] };

const conditionsOf = ([status, reason, observedGeneration = 1] = []) =>
  status && [{ type: 'Ready', status, reason, observedGeneration }];
const claim = (uid, address?, { pool = 'wide', hostname, ready, ...metadata } = {}) => ({
  kind: 'claim',
  object: {
    metadata: { name: uid, uid, generation: 1, finalizers: [OPERATOR_FINALIZER], ...metadata },
    spec: pool ? { pool, hostname } : undefined,
    status: { address, conditions: conditionsOf(ready) },
  },
});
const pool = (name, allocated?, ready = ['True', 'Serving']) => ({
  kind: 'pool',
  object: { metadata: { name, uid: name, generation: 1 }, status: { allocated, conditions: conditionsOf(ready) } },
});
const configMap = (owner, address?, metadata = {}) => ({
  kind: 'configMap',
  object: {
    metadata: { name: owner, uid: `${owner}-map`, ownerReferences: [{ uid: owner }], ...metadata },
    data: { address },
  },
});
/** Times are in milliseconds. Unless they are given, each term begins long after the one before has run out. */
const lease = (holderIdentity, leaseTransitions, { at = leaseTransitions * 1e6, heldMs = 0, uid = 'lease' } = {}) => ({
  kind: 'lease',
  object: {
    metadata: { name: 'lease', uid },
    spec: {
      holderIdentity,
      leaseTransitions,
      leaseDurationSeconds: 2,
      acquireTime: new Date(at).toISOString(),
      renewTime: new Date(at + heldMs).toISOString(),
    },
  },
});
const gone = (change) => ({ ...change, deleted: true });
const served = (uid, address, options?) => [
  claim(uid, undefined, options),
  claim(uid, address, options),
  configMap(uid, address),
  claim(uid, address, { ...options, ...ALLOCATED }),
];
const released = (uid, address, options?) => {
  const terminating = claim(uid, address, { ...ALLOCATED, ...TERMINATING, ...options });
  return [terminating, gone(configMap(uid)), gone(terminating)];
};

/** An entry with an object is a write, and any other is a note. */
function check(...history) {
  const checker = new Checker(POOLS);
  for (const [index, entry] of history.flat(Infinity).entries()) {
    if (entry.object) checker.observe({ revision: index + 1, ...entry });
    else checker.note(entry);
  }
  return checker;
}
const rules = (...history) => check(...history).violations.map(({ rule }) => rule);

function rulesAtTheEnd(...history) {
  const checker = check(...history);
  checker.finish();
  return checker.violations.map(({ rule }) => rule);
}

it('refuses a history that is out of order', () => {
  expect(() => check(claim('a'), { ...claim('b'), revision: 1 })).toThrow('revision 1 came after 1');
});

describe('addresses', () => {
  it('accepts one that is reused once its claim and ConfigMap have gone', () => {
    const history = [served('a', A), served('b', B), released('a', A), served('c', A)];
    expect(rulesAtTheEnd(history)).toEqual([]);
    expect(check(history).counts).toMatchObject({ claims: 3, allocations: 3, reuses: 1 });
  });

  it('names both holders, the revision and the term, once', () => {
    expect(check(lease('x', 4), served('a', A), claim('b', A), claim('b', A)).violations).toEqual([
      { rule: 'held twice', message: `${A} is in claim b (b) and in claim a (a), at revision 6 in term 4` },
    ]);
  });

  it.each([
    ['for a single revision', [served('a', A), released('a', A).toSpliced(2, 0, claim('b', A))]],
    ['through pools that overlap', [served('a', B), claim('b', B, { pool: 'narrow' })]],
    ['by a terminating claim', [served('a', A), released('a', A).slice(0, 2), claim('b', A)]],
    ['by an invalid claim', [served('a', A), claim('a', A, { ...ALLOCATED, pool: null }), claim('b', A)]],
  ])('finds one held twice %s', (_, history) => {
    expect(rules(history)).toEqual(['held twice']);
  });

  it.each(['a', 'b'])('finds one held twice by a ConfigMap that outlived its claim, and a claim named %s', (name) => {
    const history = [served('a', A), gone(claim('a', A)), claim('b', A, { name })];
    expect(rules(history)).toEqual(['wrong finalizer', 'held twice']);
  });

  it.each([
    ["a claim's address changes", claim('a', B, ALLOCATED), ['changed']],
    ["a claim's address is taken away", claim('a', undefined, ALLOCATED), ['changed']],
    ["a ConfigMap's address changes", configMap('a', B), ['changed', 'wrong ConfigMap']],
    ["a ConfigMap's address is taken away", configMap('a'), ['changed']],
  ])('finds that %s', (_, change, expected) => {
    expect(rules(served('a', A), change)).toEqual(expected);
  });

  it('finds one from outside the pool', () => {
    expect(rules(served('a', A, { pool: 'narrow' }))).toEqual(['outside its pool']);
  });
});

describe('ConfigMaps', () => {
  it("rejects a live claim's ConfigMap that is deleted and made again", () => {
    const history = [served('a', A), gone(configMap('a', A)), configMap('a', A, { uid: 'again' })];
    expect(rulesAtTheEnd(history)).toEqual(['ConfigMap lost', 'wrong ConfigMap']);
  });

  it('finds one that a late write brings back', () => {
    const deleted = [served('a', A), released('a', A)];
    expect(rules(deleted, configMap('a', A))).toEqual(['wrong ConfigMap']);
    expect(rules(deleted, served('b', A), configMap('a', A))).toContain('held twice');
    expect(rules(served('a', A), released('a', A).slice(0, 2), configMap('a', A))).toEqual(['wrong ConfigMap']);
  });

  it.each([
    ['shows an address before its claim has it', [claim('a'), configMap('a', A), claim('a', A)], 'wrong ConfigMap'],
    ["lacks its claim's name", [claim('a', A), configMap('a', A, { name: 'b' })], 'wrong ConfigMap'],
    ['is written again once its claim is ready', [served('a', A), configMap('a', A)], 'changed'],
  ])('finds one that %s', (_, history, rule) => {
    expect(rules(history)).toEqual([rule]);
  });

  it('lets only an impatient or invalid claim go without one', () => {
    expect(rules(claim('a'), gone(claim('a', undefined, { labels: { [IMPATIENT]: '' } })))).toEqual([]);
    expect(rules(claim('a'), gone(claim('a', undefined, INVALID)))).toEqual([]);
    expect(rules(claim('a', A), gone(claim('a', A)))).toEqual(['not served']);
  });
});

describe('invalid claims', () => {
  it.each([INVALID, { pool: null }])('accepts one with %o that keeps its address until it is deleted', (flaw) => {
    const spoilt = [served('a', A), claim('a', A, { ...ALLOCATED, ...flaw, generation: 2 })];
    expect(rulesAtTheEnd(spoilt)).toEqual([]);
    const history = [spoilt, released('a', A, flaw), served('b', A)];
    expect(rulesAtTheEnd(history)).toEqual([]);
    expect(check(...history).counts.invalidHoldersDeleted).toBe(1);
  });

  it('finds one that is given an address', () => {
    expect(rules(claim('a', undefined, INVALID), claim('a', A, INVALID))).toEqual(['invalid claim served']);
  });

  it('finds one that cannot be deleted', () => {
    expect(rulesAtTheEnd(served('a', A), released('a', A, INVALID)[0])).toEqual(['left behind']);
  });
});

describe('finalizers', () => {
  const both = { finalizers: [OPERATOR_FINALIZER, FOREIGN_FINALIZER] };

  it.each([
    ['comes after the address', [claim('a', undefined, { finalizers: [] }), claim('a', A, { finalizers: [] })]],
    ['goes while the claim lives', [claim('a'), claim('a', undefined, { finalizers: [] })]],
    ['goes before the ConfigMap', [served('a', A), released('a', A).toSpliced(1, 1)]],
    ["takes someone else's with it", [served('a', A, both), released('a', A, both)]],
  ])('finds one that %s', (_, history) => {
    expect(rules(history)).toEqual(['wrong finalizer']);
  });

  it('accepts that a user lifts their own', () => {
    expect(rules(served('a', A, both), released('a', A, { ...both, annotations: { [LET_GO]: 'true' } }))).toEqual([]);
  });
});

describe('Ready conditions', () => {
  it.each([
    ['true with no address', [claim('a', undefined, ALLOCATED)]],
    ['true with no ConfigMap', [claim('a', A, ALLOCATED)]],
    ['false on a claim that is served', [served('a', A), claim('a', A, EXHAUSTED)]],
    ['false for a reason that does not hold', [claim('a', undefined, { ready: ['False', 'PoolNotFound'] })]],
    ['taken away', [served('a', A), claim('a', A)]],
    ['ahead of the generation', [served('a', A), claim('a', A, { ready: ['True', 'Allocated', 2] })]],
    ['set back a generation', [served('a', A), claim('a', A, { ready: ['True', 'Allocated', 0] })]],
    ['false on a valid pool', [pool('wide', 0, ['False', 'InvalidCIDR'])]],
  ])('rejects one that is %s', (_, history) => {
    expect(rules(history)).toEqual(['wrong condition']);
  });

  it('accepts a claim that waits, and is then served', () => {
    const waiting = [claim('a', undefined, EXHAUSTED), claim('a', A, EXHAUSTED), configMap('a', A)];
    expect(rulesAtTheEnd(waiting, claim('a', A, ALLOCATED), pool('wide', 1))).toEqual([]);
  });
});

describe('terms', () => {
  it('counts a new holder as a leader change, but no renewal, release or re-election', () => {
    const renewed = lease('x', 0, { heldMs: 200 });
    const history = [lease('x', 0), renewed, lease('x', 1), lease('', 1), lease('y', 2), lease('x', 3)];
    expect(check(history)).toMatchObject({ counts: { leaderChanges: 2 }, violations: [] });
  });

  it.each([
    ['repeats under a new holder', [lease('y', 3, { at: 9e6 })]],
    ['repeats when its holder wins again', [lease('x', 3, { at: 9e6 })]],
    ['repeats after a release', [lease('', 3), lease('y', 3, { at: 9e6 })]],
    ['falls', [lease('y', 2, { at: 9e6 })]],
    ['falls in a release', [lease('', 0)]],
    ['starts again on a new Lease', [gone(lease('x', 3)), lease('y', 0, { at: 9e6, uid: 'new' })]],
  ])('rejects a number that %s', (_, history) => {
    expect(rules(lease('x', 3), history)).toEqual(['term number']);
  });

  it('lets the numbers start again only once no replica knows the old Lease', () => {
    const reinstall = [gone(lease('x', 3)), lease('y', 0, { uid: 'new' })];
    const stopped = { kind: 'all replicas stopped', lease: 'lease' };
    expect(rules(lease('x', 3), stopped, reinstall)).toEqual([]);
    expect(rules(lease('x', 3), stopped, reinstall, lease('x', 0, { at: 9e6, uid: 'new' }))).toEqual(['term number']);
  });

  it('finds a takeover before the Lease has run out, unless it was released', () => {
    expect(rules(lease('x', 0), lease('y', 1, { at: 2_000 }))).toEqual([]);
    expect(rules(lease('x', 0), lease('', 0), lease('y', 1, { at: 10 }))).toEqual([]);
    expect(rules(lease('x', 0), lease('y', 1, { at: 1_000 }))).toEqual(['two leaders']);
    expect(rules(lease('x', 0), gone(lease('x', 0)), lease('y', 1, { at: 10, uid: 'new' }))).toEqual(['two leaders']);
  });
});

describe('the fence', () => {
  const late = (outcome, more?) => ({ kind: 'late write', request: 'PATCH', outcome, successorAtWork: true, ...more });

  it('rejects a late write that it admits', () => {
    expect(rules(late('admitted', { term: 3 }))).toEqual(['not fenced']);
    expect(rules(late('admitted', { shownAsFenced: false }))).toEqual(['not fenced']);
  });

  it('accepts one that arrives before the successor is at work', () => {
    expect(rules(late('admitted', { successorAtWork: false }))).toEqual([]);
  });

  it('gets no credit for a write that failed for another reason', () => {
    expect(check(late('failed'), late('fenced off'))).toMatchObject({ counts: { fencedOff: 1 }, violations: [] });
  });

  it('is excused from a reinstall to the next restart, if the status says so', () => {
    const [deleted, restarted] = [{ kind: 'fence deleted' }, { kind: 'API server restarted' }];
    expect(rules(deleted, late('admitted', { shownAsFenced: false }))).toEqual([]);
    expect(rules(deleted, late('admitted', { shownAsFenced: true }))).toEqual(['not fenced']);
    expect(rules(deleted, restarted, late('admitted', { shownAsFenced: false }))).toEqual(['not fenced']);
  });
});

describe('exits', () => {
  const exit = (how) => ({ kind: 'exit', replica: 'one', lastWords: 'error: no luck', ...how });

  it('accepts a clean stop and a kill', () => {
    expect(rules(exit({ asked: 'SIGTERM', ending: 0 }), exit({ asked: 'SIGKILL', ending: 'SIGKILL' }))).toEqual([]);
  });

  it.each([
    ['crashes on SIGTERM', { asked: 'SIGTERM', ending: 1 }, 'ended with exit code 1 on SIGTERM'],
    ['does not handle SIGTERM', { asked: 'SIGTERM', ending: 'SIGTERM' }, 'ended with SIGTERM on SIGTERM'],
    ['hangs on SIGTERM', { asked: 'SIGTERM', ending: 'SIGKILL', hung: true }, 'hung on SIGTERM'],
    ['gives up with an error message', { ending: 1 }, 'ended with exit code 1 unasked (error: no luck)'],
    ['leaves quietly', { ending: 0 }, 'ended with exit code 0 unasked'],
  ])('rejects a replica that %s', (_, how, message) => {
    expect(check(exit(how)).violations).toEqual([{ rule: 'wrong exit', message: expect.stringContaining(message) }]);
  });
});

describe('liveness', () => {
  const renewal = (heldMs) => lease('x', 0, { heldMs });
  const full = [served('a', A), served('b', B), claim('c', undefined, EXHAUSTED)];
  const owed = [
    ['a claim with no address', [claim('a')], 'not served'],
    ['a claim with no ConfigMap', [claim('a', A)], 'not served'],
    ['a claim that waits though an address was freed', [full, released('a', A)], 'not served'],
    ['a claim with no Ready condition', served('a', A).slice(0, 3), 'wrong condition'],
    [
      'a Ready condition that lags',
      [served('a', A), claim('a', A, { ...ALLOCATED, generation: 2 })],
      'wrong condition',
    ],
    ['a pool with a wrong count', [pool('wide', 0), served('a', A)], 'wrong condition'],
    ['a claim that is still terminating', [served('a', A), released('a', A)[0]], 'left behind'],
  ];

  it.each(owed)('finds %s within a term, once', (_, history) => {
    const almost = [renewal(0), ...history, renewal(STALL_MS - 1)];
    expect(check(almost)).toMatchObject({ isWaiting: true, violations: [] });
    expect(check(almost, renewal(STALL_MS), renewal(3 * STALL_MS))).toMatchObject({
      isWaiting: false,
      violations: [{ rule: 'stalled' }],
    });
  });

  it.each(owed)('finds %s in the end', (_, history, rule) => {
    expect(rulesAtTheEnd(history)).toEqual([rule]);
  });

  it('finds a ConfigMap with no claim in the end', () => {
    expect(rulesAtTheEnd(served('a', A), gone(claim('a', A)))).toEqual(['wrong finalizer', 'left behind']);
  });

  it("rejects a lost wake-up that the next leader's first round makes up for", () => {
    const lost = [renewal(0), ...full, released('a', A), renewal(STALL_MS)];
    const madeUpFor = [lease('y', 1), claim('c', A, EXHAUSTED), configMap('c', A), claim('c', A, ALLOCATED)];
    expect(rulesAtTheEnd(lost, madeUpFor)).toEqual(['stalled']);
  });

  it('gives each leader its own time', () => {
    const history = [renewal(0), claim('a'), renewal(STALL_MS - 1), lease('y', 1)];
    expect(rules(history, lease('y', 1, { heldMs: STALL_MS - 1 }))).toEqual([]);
  });

  it.each([
    ['a claim on a full pool', full],
    ['an invalid claim', [claim('a', undefined, INVALID)]],
    ["someone else's finalizer", [claim('a', undefined, { ...TERMINATING, finalizers: [FOREIGN_FINALIZER] })]],
  ])('owes nothing for %s', (_, history) => {
    expect(check(renewal(0), history, renewal(STALL_MS))).toMatchObject({ isWaiting: false, violations: [] });
  });
});
