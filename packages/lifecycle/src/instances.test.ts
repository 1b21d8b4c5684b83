import { setImmediate } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { defer } from './deferred.js';
import { Instances } from './instances.js';
import { whenAborted } from './signals.js';

function setUp() {
  const [instances, journal, drained] = [new Instances(), [], defer()];
  const join = (key, name) =>
    instances.join(key, async (leaving) => {
      journal.push(`${name} joined`);
      await whenAborted(leaving);
      if (name === 'slow') await drained.promise;
      journal.push(`${name} left`);
    });
  return { instances, journal, join, drain: drained.resolve };
}

it('lets one instance leave without disturbing another, and keeps one for a key', async () => {
  const { instances, journal, join } = setUp();
  join('a', 'first');
  join('a', 'second');
  join('b', 'other');
  await instances.leave('a');
  expect(journal).toEqual(['first joined', 'other joined', 'first left']);
  expect([instances.has('a'), instances.has('b')]).toEqual([false, true]);
});

it('begins an instance only when the last of its key has ended, and never one that has left meanwhile', async () => {
  const { instances, journal, join, drain } = setUp();
  join('a', 'slow');
  for (const name of ['skipped', 'last']) {
    void instances.leave('a');
    join('a', name);
  }
  await setImmediate();
  expect(journal).toEqual(['slow joined']);
  drain();
  await setImmediate();
  await instances.leaveAll();
  expect(journal).toEqual(['slow joined', 'slow left', 'last joined', 'last left']);
});
