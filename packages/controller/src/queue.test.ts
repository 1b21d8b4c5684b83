import { createManualClock } from '@keelson/lifecycle';
import { expect, it, vi } from 'vitest';
import { createWorkQueue } from './queue.js';

function setUp() {
  const clock = createManualClock();
  const onAdd = vi.fn();
  const queue = createWorkQueue(clock, onAdd);
  const next = () => {
    const key = queue.take()?.key;
    if (key) queue.done(key);
    return key;
  };
  return { clock, onAdd, queue, next, drain: () => Array.from({ length: queue.depth() }, next) };
}

it('holds a key once, in the place where it first came', () => {
  const { queue, onAdd, drain } = setUp();
  expect(['a', 'b', 'a', 'c', 'b'].map((key) => queue.add(key))).toEqual([true, true, false, true, false]);
  expect(onAdd).toHaveBeenCalledTimes(3);
  expect(drain()).toEqual(['a', 'b', 'c']);
});

it('keeps back a key that is out, and returns it once, at its most urgent priority', () => {
  const { queue } = setUp();
  queue.add('a');
  queue.take();
  for (const priority of ['background', 'changed', 'background']) queue.add('a', priority);
  expect(queue.take()).toBeUndefined();
  queue.done('a');
  expect([queue.depth(), queue.depth('changed')]).toEqual([1, 1]);
});

it('promotes a waiting key without resetting its wait, and never demotes one', async () => {
  const { queue, clock } = setUp();
  for (const key of ['a', 'b']) queue.add(key, 'background');
  await clock.advance(40);
  queue.add('b', 'changed');
  queue.add('b', 'background');
  expect(queue.take()).toEqual({ key: 'b', priority: 'changed', waitedMs: 40 });
  expect(queue.depth()).toBe(1);
});

it('keeps order and waits in a long lane, while keys are promoted out of it', async () => {
  const { queue, clock, drain } = setUp();
  const keys = Array.from({ length: 9_000 }, (_, index) => `k${index}`);
  for (const key of keys) queue.add(key, 'background');
  for (const key of keys.slice(0, 5_000)) expect(queue.take().key).toBe(key);
  await clock.advance(40);
  const promoted = ['k5000', 'k7000', 'k8999'];
  for (const key of promoted) queue.add(key, 'created');
  expect(promoted.map(() => queue.take())).toEqual(promoted.map((key) => ({ key, priority: 'created', waitedMs: 40 })));
  expect(drain()).toEqual(keys.slice(5_000).filter((key) => !promoted.includes(key)));
});

it('serves a new object within three turns, whatever is waiting', () => {
  for (let taken = 0; taken < 5; taken++) {
    const { queue, next } = setUp();
    for (let index = 0; index < 50; index++) queue.add(`old-${index}`, index % 2 ? 'changed' : 'background');
    Array.from({ length: taken }, next);
    queue.add('new', 'created');
    expect(Array.from({ length: 3 }, next)).toContain('new');
  }
});

it('gives the background one turn in five under a flood', () => {
  const { queue, next } = setUp();
  for (let index = 0; index < 20; index++) queue.add(`old-${index}`, 'background');
  for (let index = 0; index < 100; index++) {
    expect(queue.depth('background')).toBeGreaterThan(0);
    queue.add(`new-${index}`, 'created');
    queue.add(`edit-${index}`, 'changed');
    next();
  }
  expect(queue.depth('background')).toBe(0);
});

it('keeps one timer for a key: the latest, until the key is taken', async () => {
  const { queue, clock, drain } = setUp();
  queue.addAfter('a', 10);
  queue.addAfter('a', 100);
  await clock.advance(99);
  expect(drain()).toEqual([]);
  await clock.advance(1);
  expect(drain()).toEqual(['a']);

  queue.addAfter('a', 100);
  queue.add('a');
  expect(drain()).toEqual(['a']);
  expect(clock.timers).toBe(0);
});

it('drops every key and timer when cleared', () => {
  const { queue, clock } = setUp();
  queue.add('out');
  queue.take();
  for (const key of ['out', 'waiting']) queue.add(key);
  queue.addAfter('later', 10);
  queue.clear();
  queue.done('out');
  expect([queue.depth(), clock.timers]).toEqual([0, 0]);
});

it('loses no key and hands none out twice, in a seeded random run', () => {
  const { queue } = setUp();
  const [owed, out] = [new Set(), new Set()];
  let seed = 7;
  const random = (below) => (seed = (seed * 48_271) % 2_147_483_647) % below;
  for (let step = 0; step < 20_000; step++) {
    const [action, key] = [random(3), `k${random(12)}`];
    if (action === 0) {
      queue.add(key, ['created', 'changed', 'background'][random(3)]);
      owed.add(key);
    } else if (action === 1) {
      const taken = queue.take()?.key;
      if (taken) expect([owed.delete(taken), out.has(taken)]).toEqual([true, false]);
      if (taken) out.add(taken);
    } else if (out.delete(key)) {
      queue.done(key);
    }
    expect(queue.depth()).toBe([...owed].filter((other) => !out.has(other)).length);
  }
});
