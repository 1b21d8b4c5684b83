import { expect, it } from 'vitest';
import { runModel } from '../test/model.js';

it('never has two writers for a key, and comes to rest, in 3,000 seeded runs', async () => {
  let terms = 0;
  for (let seed = 0; seed < 3_000; seed++) {
    const run = await runModel(seed);
    expect(run.violations, `seed ${seed}`).toEqual([]);
    terms += run.terms;
  }
  console.log(`${terms} terms`);
});
