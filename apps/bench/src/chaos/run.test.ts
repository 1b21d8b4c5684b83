import { cp, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { OPERATOR_FOLDER } from './install.js';
import { failuresOf } from './report.js';
import { runChaos } from './run.js';
import { STRIKES } from './strikes.js';

/** A run ends on what it has seen, never on the clock, so on a slow machine it just takes longer. */
const timeout = 600_000;
const scratch = () => mkdtemp(join(tmpdir(), 'keelson-chaos-'));

it('finds no violation in a run that meets every fault', { timeout }, async ({ signal }) => {
  const evidence = await scratch();
  const faults = [...Object.keys(STRIKES), 'delayed watches', 'lost replies'];
  const report = await runChaos({
    seed: 1,
    until: ({ tally, leaderChanges, reuses }) =>
      faults.every((fault) => tally[fault] > 0) && leaderChanges >= 5 && reuses >= 5,
    evidence,
    signal,
  });

  expect(report.violations, `see ${evidence}`).toEqual([]);
  expect(failuresOf(report), `see ${evidence}`).toEqual([]);
  expect(report.leaderChanges).toBeGreaterThanOrEqual(5);
  await rm(evidence, { recursive: true });
});

it('finds an address held twice once the checkpoint 4 rebuild is taken away', { timeout }, async (test) => {
  const evidence = await scratch();
  test.onTestFinished(() => rm(evidence, { recursive: true }));
  const report = await runChaos({
    seed: 1,
    operator: await copyOperatorWithoutRebuild(join(evidence, 'operator')),
    strikes: Array(50).fill('SIGTERM'),
    until: ({ violations }) => violations.length > 0,
    evidence,
    signal: test.signal,
  });

  expect(report.error).toBeUndefined();
  expect(report.leaderChanges).toBeGreaterThan(0);
  expect(report.violations[0]?.rule).toBe('held twice');
  expect(failuresOf(report)).toContain('the history has violations');
});

/** Each term of the copy starts with an empty table. The image's bundle is copied because it runs from anywhere. */
async function copyOperatorWithoutRebuild(folder) {
  await cp(join(OPERATOR_FOLDER, 'image'), folder, { recursive: true });
  const rebuilt = 'await followClaims.whenSynced(term.signal);';
  const forget = 'for (const { metadata } of claims.list()) table.release(metadata.uid);';
  let patches = 0;
  for (const name of await readdir(folder)) {
    const pieces = (await readFile(join(folder, name), 'utf8')).split(rebuilt);
    patches += pieces.length - 1;
    await writeFile(join(folder, name), pieces.join(rebuilt + forget));
  }
  expect(patches, 'places at which the patch applied').toBe(1);
  return join(folder, 'main.mjs');
}
