import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { runBenchmark } from './benchmark.js';
import { buildGoPrograms, clientNode, keelson } from './lineup.js';
import { parseOptions, type Options } from './options.js';
import { inApp } from './paths.js';
import { renderChart } from './report/chart.js';
import { withFigures } from './report/doc.js';
import { toJson } from './report/results.js';
import { describeSetup } from './report/setup.js';
import { renderTables } from './report/tables.js';
import { describeRows } from './rows.js';
import { scaledSizes } from './sizes.js';

const PAGE = inApp('../../docs/performance.md');
const CHART = inApp('../../docs/images/benchmark.svg');

function say(line: string): void {
  console.error(`${process.uptime().toFixed(0).padStart(4)} s  ${line}`);
}

async function main(options: Options): Promise<void> {
  const { only, runs } = options;
  const sizes = scaledSizes(options.scale);
  const rows = describeRows(sizes).filter(({ id }) => only?.includes(id) ?? true);
  // What would keep the figures from being saved has to show now, and not after the run.
  for (const file of [options.json, options.chart]) if (file) await mkdir(dirname(file), { recursive: true });
  if (options.writeDocs) withFigures(await readFile(PAGE, 'utf8'), '');

  if (options.go) say('building the Go contender and etcd, which takes minutes the first time');
  const built = options.go ? await buildGoPrograms() : undefined;
  const go = built?.versions ?? `controller-runtime was left out${options.go ? ', as Go is not installed' : ''}`;
  if (!built && options.writeDocs) throw new Error(`--write-docs needs all three contenders: ${go}`);
  if (built) process.env.TEST_ASSET_ETCD ??= built.etcd;
  say(go);

  const contenders = [keelson('keelson', options), ...(built ? [built.peer] : []), clientNode(options)] as const;
  const plan = { rows, sizes, runs, contenders, queue: keelson('queue', options), say };
  const { results, failures, ...server } = await runBenchmark(plan);

  const setup = await describeSetup({ ...server, go, runs, seconds: process.uptime(), args: process.argv.slice(2) });
  const report = (described: boolean) => `${renderTables(results, { described })}\n\n${setup}`;
  console.log(`\n${report(options.markdown ?? false)}`);
  if (options.scale < 1) console.log('\nThe sizes were scaled down, and the targets are meant for the full ones.');
  if (options.json) await writeFile(options.json, `${JSON.stringify(toJson(results), null, 2)}\n`);
  if (options.chart) await writeFile(options.chart, renderChart(results));
  if (failures.length > 0) throw new Error(failures.map(({ message }) => message).join('\n'));
  if (options.writeDocs) {
    const figures = `![The medians of the first table, as bars](images/benchmark.svg)\n\n${report(true)}`;
    await writeFile(CHART, renderChart(results));
    await writeFile(PAGE, withFigures(await readFile(PAGE, 'utf8'), figures));
  }
}

await main(parseOptions()).catch((error: Error) => {
  console.error(`\nThe benchmark failed. ${error.message}`);
  process.exitCode = 1;
});
