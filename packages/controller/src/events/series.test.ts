import { createManualClock } from '@keelson/lifecycle';
import { expect, it } from 'vitest';
import { SeriesTable } from './series.js';

const warning = (name, note = 'wet') => ({
  ...{ regarding: { apiVersion: 'v1', kind: 'Thing', name } },
  ...{ type: 'Warning', action: 'Reconcile', reason: 'Wet', note },
});

it.each([1_900, 2_200, 20_000])('makes one Event of four equal warnings about each of %i objects', (objects) => {
  const table = new SeriesTable(createManualClock(), 2_000);
  const events = new Set();
  for (let round = 0; round < 4; round++) {
    for (let index = 0; index < objects; index++) events.add(table.count(warning(`o${index}`)).suffix);
  }
  expect(events.size).toBe(objects);
});

it('gives an object that has spent its burst one more Event every five minutes', async () => {
  const clock = createManualClock();
  const table = new SeriesTable(clock, 2_000);
  let id = 0;
  const admitted = () =>
    Array.from({ length: 50 }, () => table.count(warning('a', `request ${id++}`))).filter(
      ({ first }) => first.reason === 'Wet',
    ).length;
  expect(admitted()).toBe(20);
  await clock.advance(299_999);
  expect(admitted()).toBe(0);
  await clock.advance(1);
  expect(admitted()).toBe(1);
});
