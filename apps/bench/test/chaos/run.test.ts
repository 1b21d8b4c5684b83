import { cp, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { OPERATOR_FOLDER } from '../../src/chaos/install.js';
import { failuresOf } from '../../src/chaos/report.js';
import { runChaos } from '../../src/chaos/run.js';
import { STRIKES } from '../../src/chaos/strikes.js';

/** A run ends on what it has seen, never on the clock, so on a slow machine it just takes longer. */
const timeout = 600_000;
const scratch = () => mkdtemp(join(tmpdir(), 'keelson-chaos-'));

it('finds no violation in a run that meets every fault', { timeout }, async ({ signal }) => {
  const evidence = await scratch();
  const faults = [
    ...Object.keys(STRIKES),
    'delayed watches',
    'failed lists',
    'lost replies',
    "strikes at a leader under 'retry'",
  ];
  const hasSeenAll = (soFar) => faults.every((fault) => soFar.tally[fault] > 0) && failuresOf(soFar).length === 0;
  const report = await runChaos({
    seed: 1,
    until: (soFar) => soFar.violations.length > 0 || hasSeenAll(soFar),
    evidence,
    signal,
  });

  expect(report.violations, `see ${evidence}`).toEqual([]);
  expect(failuresOf(report), `see ${evidence}`).toEqual([]);
  expect(report.leaderChanges).toBeGreaterThanOrEqual(5);
  await rm(evidence, { recursive: true });
});

it('finds an address held twice once the checkpoint 4 rebuild is taken away', { timeout }, async (test) => {
  const rebuilt = 'await followClaims.whenSynced(term.signal);';
  const forget = 'for (const { metadata } of claims.list()) table.release(metadata.uid);';
  const report = await runPatched(test, rebuilt, rebuilt + forget);

  expect(report.leaderChanges).toBeGreaterThan(0);
  expect(report.violations[0]?.rule).toBe('held twice');
  expect(failuresOf(report)).toContain('the history has violations');
});

it('finds a stall within a term once a freed address wakes no claim', { timeout }, async (test) => {
  const report = await runPatched(test, 'keys.forEach(controller.trigger);', ';');

  expect(report.violations[0]).toEqual({ rule: 'stalled', message: expect.stringContaining('its pool has room') });
});

/** Hands over between patched copies of the operator until a violation shows. The image's bundle runs from anywhere. */
async function runPatched({ signal, onTestFinished }, code, replacement) {
  const evidence = await scratch();
  onTestFinished(() => rm(evidence, { recursive: true }));
  const folder = join(evidence, 'operator');
  await cp(join(OPERATOR_FOLDER, 'image'), folder, { recursive: true });
  let patches = 0;
  for (const name of await readdir(folder)) {
    const pieces = (await readFile(join(folder, name), 'utf8')).split(code);
    patches += pieces.length - 1;
    await writeFile(join(folder, name), pieces.join(replacement));
  }
  expect(patches, 'places at which the patch applied').toBe(1);

  // A broken operator may never settle, and there is no need to wait for that.
  const found = new AbortController();
  const report = await runChaos({
    seed: 1,
    operator: join(folder, 'main.mjs'),
    rounds: Array(100).fill(['SIGTERM']),
    until: () => false,
    log: (line) => line.includes('VIOLATION') && found.abort(new Error('found a violation')),
    evidence,
    signal: AbortSignal.any([signal, found.signal]),
  });
  expect(report.error?.message).toBe('found a violation');
  return report;
}
