import { expect, it } from 'vitest';
import { createModel, runModel } from '../../test/model.js';

const seeds = (length) => Array.from({ length }, (_, seed) => seed);

it('never has two writers for a key, and comes to rest', async () => {
  for (const seed of seeds(20)) expect((await runModel(seed)).violations, `seed ${seed}`).toEqual([]);
});

it('has two writers if a term outlasts the wait of an eviction, so the model can tell', async () => {
  let violations = [];
  for (let seed = 0; seed < 100 && violations.length === 0; seed++)
    ({ violations } = await runModel(seed, { renewDeadlineMs: 9_000 }));
  expect(violations[0]).toMatch(/began at .* beside/);
});

it('moves only the shards that it must, at a join, a stop and a crash', async () => {
  const { clock, joinSharded, crash, terms, holders } = createModel(1);
  const join = () => joinSharded({ count: 64, key: 'a' });
  const sharesOf = (ids) =>
    ids.map(({ id }) => [...holders()].filter(([seat, holder]) => seat !== 'leader' && holder === id).length);
  async function movesOf(change) {
    const before = terms.length;
    change();
    await clock.advance(8_000);
    return terms.slice(before).filter(({ seat }) => seat !== 'leader').length;
  }
  const replicas = [];
  expect([await movesOf(() => replicas.push(join(), join(), join(), join())), sharesOf(replicas)]).toEqual([
    64,
    [16, 16, 16, 16],
  ]);
  expect([await movesOf(() => replicas.push(join())), sharesOf(replicas)]).toEqual([12, [13, 13, 13, 13, 12]]);
  expect([await movesOf(() => replicas.shift().leave.abort()), sharesOf(replicas)]).toEqual([13, [16, 16, 16, 16]]);
  expect([await movesOf(() => crash(replicas.shift())), sharesOf(replicas)]).toEqual([16, [22, 21, 21]]);
});

it('takes its shards, and leaves, while each write takes longer than the period of its heartbeat', async () => {
  const { clock, faults, joinSharded, holders, record } = createModel(1, { retryPeriodMs: 100 });
  faults.slowMs = 100;
  const replica = joinSharded({ count: 4, key: 'a' });
  await clock.advance(5_000);
  expect([...holders().keys()]).toEqual(expect.arrayContaining([0, 1, 2, 3, 'leader']));
  replica.leave.abort();
  await clock.advance(5_000);
  expect(record()).toBeUndefined();
});

it('works on after it is told to leave, for a while, if the receiver has yet to load its shards', async () => {
  const { clock, faults, joinSharded, holders } = createModel(1);
  const [leaving] = [0, 1].map(() => joinSharded({ count: 4, key: 'a' }));
  const held = () => [...holders()].filter(([seat, holder]) => seat !== 'leader' && holder === leaving.id).length;
  await clock.advance(5_000);
  faults.loadMs = 60_000;
  leaving.leave.abort();

  await clock.advance(950);
  expect(held()).toBe(2);
  await clock.advance(1_000);
  expect(held()).toBe(0);
});

it('frees the seats whose work ends together in one write', async () => {
  const { clock, faults, joinSharded, record } = createModel(1);
  const replica = joinSharded({ count: 16, key: 'a' });
  await clock.advance(5_000);
  faults.maxDrainMs = 3;
  replica.leave.abort();

  const counts = new Set();
  for (; record(); await clock.advance(1))
    counts.add([...record().seats.values()].filter(({ member }) => member).length);
  expect([...counts]).toEqual([17, 0]);
});
