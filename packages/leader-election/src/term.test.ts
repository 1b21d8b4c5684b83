import { createManualClock } from '@keelson/lifecycle';
import { expect, it } from 'vitest';
import { Mandate, TermEndedError } from './term.js';

/** Its term's `client` is the options that a real one would be derived with. */
const mandateOn = (clock) => new Mandate(3, { derive: (options) => options }, clock);

it('expires at the latest deadline, and says why it could not be renewed', async () => {
  const clock = createManualClock();
  const mandate = mandateOn(clock);
  mandate.extend(100);
  await clock.advance(99);
  mandate.extend(200);
  mandate.trouble = new Error('no route');
  await clock.advance(100);
  expect(mandate.term.reason).toBeUndefined();
  await clock.advance(1);
  expect(mandate.term.reason).toBe('expired');
  expect(mandate.term.signal.reason.message).toBe(
    'term 3 has ended: the Lease could not be renewed in time (no route)',
  );
});

it.each([
  ['a write', (mandate) => expect(mandate.term.client.guard).toThrow(TermEndedError)],
  ['a late renewal', (mandate) => mandate.extend(1_000)],
])('is found expired by %s, though no timer has fired', (_what, act) => {
  let now = 0;
  const mandate = mandateOn({ now: () => now, setTimer: () => () => {} });
  mandate.extend(100);
  expect(mandate.term.client.guard).not.toThrow();
  now = 100;
  act(mandate);
  expect(mandate.term.reason).toBe('expired');
});

it('keeps the first reason for ending, and no timer', () => {
  const clock = createManualClock();
  const mandate = mandateOn(clock);
  mandate.extend(100);
  mandate.end('usurped', 'taken');
  mandate.end('stopped', 'stopped');
  mandate.extend(200);
  expect([mandate.term.reason, clock.timers]).toEqual(['usurped', 0]);
});
