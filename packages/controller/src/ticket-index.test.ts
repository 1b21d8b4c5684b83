import fc from 'fast-check';
import { expect, it } from 'vitest';
import { TicketIndex } from './ticket-index.js';

/** The real hash, and ones that collide in full, or crowd round the end of the table. */
const HASHES = [(index, key) => index.hash(key), (_, key) => 1 + (key % 3), (_, key) => 2 ** 30 - 1 - (key % 40)];

it('agrees with a Map as it grows and shrinks, however the keys collide', () => {
  const keys = fc.array(fc.nat(300).map(String), { maxLength: 400, size: 'max' });
  const property = fc.property(fc.constantFrom(...HASHES), keys, (hashOf, toggled) => {
    const [model, issued] = [new Map(), []];
    const index = new TicketIndex((ticket) => issued[ticket]);
    function toggle(key) {
      const [hash, ticket] = [hashOf(index, key), model.get(key)];
      expect(index.find(hash, key)).toBe(ticket);
      if (model.delete(key)) return index.remove(hash, ticket);
      model.set(key, issued.push(key) - 1);
      index.insert(hash, model.get(key));
    }
    toggled.forEach(toggle);
    expect(index.size).toBe(model.size);
    [...model.keys()].forEach(toggle);
    expect([index.size, toggled.filter((key) => index.find(hashOf(index, key), key) !== undefined)]).toEqual([0, []]);
  });
  fc.assert(property);
});

it('spreads similar keys, and differently each time', () => {
  const indexes = [new TicketIndex(), new TicketIndex(), new TicketIndex()];
  const slots = Array.from({ length: 1_024 }, (_, at) => indexes[0].hash(`team-${at % 30}/widget-${at}`) % 2_048);
  expect(new Set(slots).size).toBeGreaterThan(700);
  expect(new Set(indexes.map((index) => index.hash('a'))).size).toBeGreaterThan(1);
});
