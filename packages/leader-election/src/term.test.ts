import { createManualClock } from '@keelson/lifecycle';
import { expect, it } from 'vitest';
import { TermController, TermEndedError } from './term.js';

/** Its term's `client` is the options that a real one would be derived with. */
const mandateOn = (clock) => new TermController(3, { derive: (options) => options }, clock);

it('expires at the latest deadline, and says why it could not be renewed', async () => {
  const clock = createManualClock();
  const controller = mandateOn(clock);
  controller.extend(100);
  await clock.advance(99);
  controller.extend(200);
  controller.trouble = new Error('no route');
  await clock.advance(100);
  expect(controller.term.reason).toBeUndefined();
  await clock.advance(1);
  expect(controller.term.reason).toBe('expired');
  expect(controller.term.signal.reason.message).toBe(
    'term 3 has ended: the Lease could not be renewed in time (no route)',
  );
});

it.each([
  ['a write', (controller) => expect(controller.term.client.guard).toThrow(TermEndedError)],
  ['a late renewal', (controller) => controller.extend(1_000)],
])('is found expired by %s, though no timer has fired', (_what, act) => {
  let now = 0;
  const controller = mandateOn({ now: () => now, setTimer: () => () => {} });
  controller.extend(100);
  expect(controller.term.client.guard).not.toThrow();
  now = 100;
  act(controller);
  expect(controller.term.reason).toBe('expired');
});

it('keeps the first reason for ending, and no timer', () => {
  const clock = createManualClock();
  const controller = mandateOn(clock);
  controller.extend(100);
  controller.end('usurped', 'taken');
  controller.end('stopped', 'stopped');
  controller.extend(200);
  expect([controller.term.reason, clock.timers]).toEqual(['usurped', 0]);
});
