import { expect, it } from 'vitest';
import { History } from './history.js';

it('keeps a key in trouble through any number of others, and stays bounded', () => {
  const history = new History();
  const keys = Array.from({ length: 10_000 }, (_, index) => `key-${index}`);
  for (let round = 0; round < 20; round++) history.add('troubled', { endedAt: round }, { isTroubled: true });
  for (const key of keys) history.add(key, {}, { isTroubled: false });
  expect(history.of('troubled').map(({ endedAt }) => endedAt)).toEqual([19, 18, 17, 16, 15]);
  expect(keys.filter((key) => history.of(key).length > 0)).toEqual(keys.slice(-250));
});
