import { expect, it } from 'vitest';
import { countsOf, failuresOf } from './report.js';

const clean = {
  elapsedMs: 1,
  leaderChanges: 3,
  claims: 40,
  reuses: 9,
  invalidHoldersDeleted: 2,
  fencedOff: 3,
  lulls: 1,
  violations: [],
  tally: {},
};

it('passes a clean run, and gives its counts', () => {
  expect(failuresOf(clean)).toEqual([]);
  expect(countsOf(clean)).toBe('leader changes: 3, claims: 40, violations: 0');
});

it.each([
  [{ violations: [{ rule: 'changed', message: '' }] }, 'has violations'],
  [{ leaderChanges: 0 }, 'the leader never changed'],
  [{ reuses: 0 }, 'no address was reused'],
  [{ invalidHoldersDeleted: 0 }, 'no invalid claim gave its address back'],
  [{ fencedOff: 0 }, 'the fence stopped no late write'],
  [{ lulls: 0 }, 'no term lasted until its work was done'],
  [{ error: new Error('the history has a gap') }, 'has a gap'],
])('fails a run with %o', (flaw, reason) => {
  expect(failuresOf({ ...clean, ...flaw })).toEqual([expect.stringContaining(reason)]);
});
