import { expect, it } from 'vitest';
import { Backlog } from './backlog.js';

function drain(backlog) {
  const all = [];
  for (let events; (events = backlog.take());) all.push(...events);
  return all;
}

it("folds updates, and keeps each object's events in order", () => {
  const backlog = new Backlog();
  backlog.add('a', { type: 'updated', previous: 1, object: 2 });
  backlog.add('b', { type: 'added', object: 1 });
  backlog.add('a', { type: 'updated', previous: 2, object: 3 });
  backlog.add('a', { type: 'deleted', object: 3 });
  backlog.add('a', { type: 'added', object: 4 });
  backlog.add('a', { type: 'updated', previous: 4, object: 5 });
  expect(drain(backlog)).toEqual([
    { type: 'updated', previous: 1, object: 3 },
    { type: 'deleted', object: 3 },
    { type: 'added', object: 5 },
    { type: 'added', object: 1 },
  ]);
});

it('stays bounded while objects come and go, with one delete for each add', () => {
  const backlog = new Backlog();
  for (let object = 0; object < 100_000; object++) {
    for (const type of ['added', 'deleted']) backlog.add(`${object}`, { type, object });
  }
  const events = drain(backlog);
  expect(events).toHaveLength(10_000);
  expect(events.filter(({ type }) => type === 'added')).toHaveLength(5_000);
});
