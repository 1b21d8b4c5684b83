import { createManualClock } from '@keelson/lifecycle';
import { expect, it } from 'vitest';
import { Resyncs } from './resyncs.js';

it.for([1_000, 600_000])('spreads 1,000 keys over %d ms, each at a steady phase', async (periodMs) => {
  const clock = createManualClock();
  const times = new Map(Array.from({ length: 1_000 }, (_, index) => [`shop/bucket-${index}`, []]));
  const resyncs = new Resyncs(periodMs, clock, (key) => times.get(key).push(clock.now()));
  for (const key of times.keys()) resyncs.add(key);
  await clock.advance(2 * periodMs);
  const tenths = Array(10).fill(0);
  for (const [first, second, third] of times.values()) {
    expect([second - first, third]).toEqual([expect.closeTo(periodMs), undefined]);
    tenths[Math.ceil((10 * first) / periodMs) - 1]++;
  }
  expect(Math.max(...tenths)).toBeLessThanOrEqual(200);

  for (const key of times.keys()) resyncs.delete(key);
  await clock.advance(periodMs);
  expect([...times.values()].flat()).toHaveLength(2_000);
  resyncs.stop();
});
