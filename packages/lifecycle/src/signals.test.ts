import { getEventListeners } from 'node:events';
import { expect, it, vi } from 'vitest';
import { follow, never } from '../test/rig.js';
import { abortable, createManualClock, linkSignals, onAbort, pause, repeat } from './index.js';

const listeners = (signal) => getEventListeners(signal, 'abort').length;

it('keeps two subscriptions of one callback apart, and passes it no event', () => {
  const parent = new AbortController();
  const callback = vi.fn();
  onAbort(parent.signal, callback);
  onAbort(parent.signal, callback)();
  parent.abort();
  expect(callback.mock.calls).toEqual([[]]);
});

it('aborts a linked signal with its first parent, and lets go of the others', () => {
  const [first, second] = [new AbortController(), new AbortController()];
  const { signal } = linkSignals(first.signal, undefined, second.signal);
  second.abort('why');
  expect([signal.reason, listeners(first.signal)]).toEqual(['why', 0]);
  expect([linkSignals(first.signal, second.signal).signal.reason, listeners(first.signal)]).toEqual(['why', 0]);
});

it('leaves nothing on a long-lived signal', async () => {
  const clock = createManualClock();
  const { signal } = new AbortController();
  linkSignals(signal).unlink();
  await Promise.all([abortable(Promise.resolve(), signal), pause(10, signal, clock), clock.advance(10)]);
  expect(listeners(signal)).toBe(0);
});

it('ends a pause quietly on abort, and a wait with the reason', async () => {
  const clock = createManualClock();
  const parent = new AbortController();
  const [paused, waited] = [follow(pause(10, parent.signal, clock)), follow(abortable(never(), parent.signal))];
  parent.abort('why');
  await clock.advance(0);
  expect([paused.state, waited.error, clock.timers]).toEqual(['resolved', 'why', 0]);
});

it('lets a repeating callback cancel itself', async () => {
  const clock = createManualClock();
  const ticks = [];
  const cancel = repeat(10, () => ticks.push(clock.now()) === 2 && cancel(), clock);
  await clock.advance(100);
  expect(ticks).toEqual([10, 20]);
});
