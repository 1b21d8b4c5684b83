import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { expect, it } from 'vitest';
import { runShardChaos } from '../../src/chaos/shards/run.js';

/** No strike here waits for an expiry, and on a busy machine terms of two seconds run out faster than they are taken. */
const LONG_LEASE = [/leaseDurationMs: 2e3, renewDeadlineMs: 1700/, 'leaseDurationMs: 15_000, renewDeadlineMs: 12_000'];

/** Runs replicas whose code has been edited, until there is a violation. Each edit must apply. */
async function violationsWith(bugs, strikes, { signal, onTestFinished }) {
  const edits = [LONG_LEASE, ...bugs];
  const evidence = await mkdtemp(join(tmpdir(), 'keelson-chaos-'));
  onTestFinished(() => rm(evidence, { recursive: true }));
  const unapplied = new Set(edits);
  const edit = async ({ path }) => ({
    contents: edits.reduce(
      (code, each) => (each[0].test(code) && unapplied.delete(each), code.replace(...each)),
      await readFile(path, 'utf8'),
    ),
  });
  const operator = join(evidence, 'replica.mjs');
  await build({
    entryPoints: [fileURLToPath(new URL('../../dist/chaos/shards/replica/main.js', import.meta.url))],
    ...{ outfile: operator, bundle: true, platform: 'node', format: 'esm', external: ['@kubernetes/client-node'] },
    logLevel: 'error',
    banner: { js: "import { createRequire as from } from 'node:module'; const require = from(import.meta.url);" },
    plugins: [{ name: 'edit', setup: ({ onLoad }) => onLoad({ filter: /\/dist\/.*\.js$/ }, edit) }],
  });
  expect([...unapplied]).toEqual([]);
  const until = ({ violations }) => violations.length > 0;
  const report = await runShardChaos({
    seed: 1,
    shards: 16,
    operator,
    evidence,
    strikes,
    until,
    signal,
  });
  expect(report.error).toBeUndefined();
  return report.violations.map(({ rule }) => rule);
}

it('finds nothing in the operator as it is', { timeout: 600_000 }, async (context) => {
  expect(await violationsWith([], ['SIGTERM behind held watches'], context)).toEqual([]);
});

it('finds a number that is given twice when a shard does not catch up', { timeout: 600_000 }, async (context) => {
  expect(
    await violationsWith(
      [[/isCurrent: reflector\.listedAt >= term\.since/, 'isCurrent: true']],
      Array(40).fill('SIGTERM behind held watches'),
      context,
    ),
  ).toContain('given twice');
});

it('finds two writers when a shard is let go before it has drained', { timeout: 600_000 }, async (context) => {
  const edits = [
    [
      /await (this\.#host\.work\(seat, controller, tenancy\.ending\.signal, hint\))/,
      'await Promise.race([$1, new Promise((done) => tenancy.ending.signal.addEventListener("abort", () => done({})))])',
    ],
    [/controller\.end\("usurped", "the record no longer[^)]*\);/, ''],
    // The next holder has to write first, however slow it is to begin.
    [/isStopping \? 1200/, 'isStopping ? 6_000'],
  ];
  expect(await violationsWith(edits, Array(40).fill('SIGTERM'), context)).toContain('two writers');
});
