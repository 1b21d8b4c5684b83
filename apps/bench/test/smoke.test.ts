import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { it } from 'vitest';
import { runBenchmark } from '../src/benchmark.js';
import { inApp } from '../src/paths.js';
import { describeRows } from '../src/rows.js';
import { scaledSizes } from '../src/sizes.js';

const bench = (args, env) => promisify(execFile)(process.execPath, [inApp('dist/main.js'), ...args], { env });

const COMPARED = {
  'operator-cpu': 's',
  'operator-rss': 'MiB',
  'operator-requests': 'requests',
  'sync-cr-cpu': 's',
  'sync-cr-rss': 'MiB',
  'sync-cr-rss-tuned': 'MiB',
  'sync-pod-cpu': 's',
  'sync-pod-rss': 'MiB',
  'watch-cr-cpu': 'µs',
  'watch-pod-cpu': 'µs',
  'reconcile-cpu': 'µs',
  'reconcile-warm-cpu': 'µs',
  read: 'µs',
  handover: 'ms',
};
const ALONE = { 'stall-relist': 'ms', 'queue-memory': 'times', 'heap-events': 'MiB' };

it.concurrent(
  'writes the medians as JSON, and says that Go was left out',
  { timeout: 240_000 },
  async ({ expect, onTestFinished }) => {
    const directory = await mkdtemp(join(tmpdir(), 'bench-'));
    onTestFinished(() => rm(directory, { recursive: true }));
    const file = join(directory, 'medians.json');
    const units = { ...COMPARED, ...ALONE };

    const { stdout } = await bench(['--smoke', '--only', Object.keys(units).join(), '--json', file]);

    expect(stdout).toContain('controller-runtime was left out');
    expect(JSON.parse(await readFile(file, 'utf8'))).toStrictEqual({
      rows: Object.entries(units).map(([id, unit]) => ({
        id,
        unit,
        keelson: expect.any(Number),
        controllerRuntime: null,
        clientNode: id in COMPARED && !/^(operator|handover|reconcile-warm)/.test(id) ? expect.any(Number) : null,
      })),
    });
  },
);

it.concurrent('gives no figure for a row in which a contender missed one object', async ({ expect }) => {
  const losing = (id, lost) => ({ id, command: () => [process.execPath, inApp('test/forgetful.mjs'), String(lost)] });
  const sizes = scaledSizes(0.002);

  const { results, failures } = await runBenchmark({
    rows: describeRows(sizes).filter(({ id }) => id === 'sync-cr-cpu'),
    contenders: [losing('keelson', 0), losing('clientNode', 1)],
    sizes,
    runs: 1,
    say: () => {},
  });

  // The first contender is the same program with nothing lost, and it passes.
  expect(failures.map(({ message }) => message)).toEqual([
    expect.stringMatching(/client-node .* did not see every object: .*"39 objects.* should be "40 objects/),
  ]);
  expect(results[0].samples).toEqual({});
});

it.concurrent('refuses an unknown row, and docs from a partial run', async ({ expect }) => {
  await expect(bench(['--only', 'read,raed'])).rejects.toThrow('There is no row "raed"');
  await expect(bench(['--write-docs', '--only', 'read'])).rejects.toThrow('cannot be used with');
  await expect(bench(['--write-docs', '--smoke'])).rejects.toThrow('cannot be used with');
});

it.concurrent('takes a PATH without Go for a missing peer', async ({ expect }) => {
  await expect(bench(['--write-docs'], { PATH: inApp('test') })).rejects.toThrow('left out, as Go is not installed');
});
