import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { Budget } from './budget.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const MIB = 1 << 20;
/** Each costs about 125 MiB. */
const emptyObjects = Buffer.from(`[${'{},'.repeat(470_000)}{}]`);

function enter(budget, body) {
  const request = new AbortController();
  const state = { outcome: 'waiting', end: () => request.abort() };
  budget.enter(body, request.signal).then(
    () => (state.outcome = 'admitted'),
    ({ status }) => (state.outcome = status),
  );
  return state;
}

it('admits costly reviews one by one with a rest between, as far as they fit, and small ones at once', async () => {
  const budget = new Budget(256 * MIB);
  const large = Array.from({ length: 4 }, () => enter(budget, emptyObjects));
  const small = enter(budget, Buffer.from('{}'));
  const after = async (ms) => (await vi.advanceTimersByTimeAsync(ms), large.map(({ outcome }) => outcome));
  expect([await after(99), small.outcome]).toEqual([['admitted', 'waiting', 'waiting', 'waiting'], 'admitted']);
  expect(await after(1_000)).toEqual(['admitted', 'admitted', 'waiting', 'waiting']);
  large[0].end();
  large[3].end();
  expect(await after(99)).toEqual(['admitted', 'admitted', 'waiting', 503]);
  expect(await after(1)).toEqual(['admitted', 'admitted', 'admitted', 503]);
});

it('refuses what could never fit, and counts no bracket inside a string', async () => {
  const budget = new Budget(64 * MIB);
  const outcomes = [emptyObjects, Buffer.from(JSON.stringify(`"${emptyObjects}${'['.repeat(1_000)}`))].map((body) =>
    enter(budget, body),
  );
  await vi.advanceTimersByTimeAsync(0);
  expect(outcomes.map(({ outcome }) => outcome)).toEqual([413, 'admitted']);
});
