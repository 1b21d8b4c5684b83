import { randomInt } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Command, InvalidArgumentError } from 'commander';
import { countsOf, failuresOf } from './report.js';
import { runChaos } from './run.js';
import { runShardChaos, shardFailuresOf } from './shards/run.js';

/** Each restart puts off etcd's compaction, so its whole history has to fit in its quota. */
const MAX_MINUTES = 120;

const {
  seed = randomInt(1_000_000),
  minutes,
  shards,
} = new Command('npm run chaos --')
  .description('Runs three replicas of the reference operator under random faults, and checks every write.')
  .option('--seed <number>', 'decides the order of the faults (default: a random one)', parseSeed)
  .option('--minutes <number>', `how long the faults go on, up to ${MAX_MINUTES}`, parseMinutes, 1)
  .option('--shards <number>', 'runs four replicas of the ticket operator instead, with so many shards', parseShards)
  .parse()
  .opts<{ seed?: number; minutes: number; shards?: number }>();

const interruption = new AbortController();
for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
  process.on(name, () => {
    process.exitCode = 128 + constants.signals[name];
    interruption.abort(new Error(`interrupted by ${name}`));
  });
}

console.log(`seed ${seed}, ${minutes} min: starting a control plane and the replicas`);
const evidence = await mkdtemp(join(tmpdir(), 'keelson-chaos-'));
const until = ({ elapsedMs }: { readonly elapsedMs: number }) => elapsedMs >= minutes * 60_000;
const options = { seed, until, evidence, log: console.log, signal: interruption.signal };
const { report, tally, failures, counts } = await (shards ? withShards(shards) : withOneLeader());

console.log();
for (const [what, times] of Object.entries(tally).sort()) {
  console.log(`${String(times).padStart(8)}  ${what}`);
}
for (const failure of failures) console.log(`FAILED: ${failure}`);
if (failures.length > 0) process.exitCode ??= 1;
if (report.violations.length > 0 || (report.error && !interruption.signal.aborted)) {
  console.log(`The history and the replicas' logs are in ${evidence}`);
} else {
  await rm(evidence, { recursive: true });
}
console.log(counts);

async function withOneLeader() {
  const report = await runChaos(options);
  const tally = {
    ...report.tally,
    'addresses reused': report.reuses,
    'invalid claims that gave an address back': report.invalidHoldersDeleted,
    lulls: report.lulls,
  };
  return { report, tally, failures: failuresOf(report), counts: countsOf(report) };
}

async function withShards(shards: number) {
  const operator = fileURLToPath(new URL('shards/replica/main.js', import.meta.url));
  const report = await runShardChaos({ ...options, shards, operator });
  const counts = `shard moves: ${report.moves}, tickets: ${report.tickets}, violations: ${report.violations.length}`;
  return { report, tally: report.tally, failures: shardFailuresOf(report), counts };
}

function parseShards(text: string): number {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= 1_024) return Number(text);
  throw new InvalidArgumentError('Write a whole number from 1 to 1024, such as 64.');
}

function parseSeed(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('Write a whole number of up to 15 digits, such as 7.');
  return Number(text);
}

function parseMinutes(text: string): number {
  const minutes = Number(text);
  if (minutes > 0 && minutes <= MAX_MINUTES) return minutes;
  throw new InvalidArgumentError(`Write a number above 0 and up to ${MAX_MINUTES}, such as 6 or 0.5.`);
}
