import { setTimeout as sleep } from 'node:timers/promises';
import { inParallel, pathOf } from '../data/collections.js';
import { widget } from '../data/widgets.js';
import { median } from '../report/results.js';
import { MIB, type Bench, type Experiment } from './experiment.js';
import { startGroup, total } from './replica-group.js';

const [REPLICAS, SHARDS] = [5, 64];
const WINDOW_MS = 5_000;
const WRITE_PERIOD_MS = 20;

/** Measures one unsharded replica, and then five that share the shards. */
async function compare(bench: Bench, row: string, measure: (replicas: number, shards?: number) => Promise<number>) {
  const [one, five] = [await measure(1), await measure(REPLICAS, SHARDS)];
  bench.note(bench.contenders[0], { [`${row}-one`]: one, [row]: five / one });
}

export const shardThroughput: Experiment = {
  rows: ['shard-throughput', 'shard-throughput-one'],
  needs: ['widgets/small'],
  run: (bench) =>
    compare(bench, 'shard-throughput', async (replicas, shards) => {
      await using group = await startGroup(bench, {
        name: `throughput-${replicas}`,
        namespace: 'small',
        shards,
        pass: 'wait',
      });
      group.add(replicas);
      await group.balanced().then(() => sleep(WINDOW_MS / 2));
      const [before, startedAt] = [await group.read(), performance.now()];
      const after = await sleep(WINDOW_MS).then(() => group.read());
      return (1_000 * (total(after, 'passes') - total(before, 'passes'))) / (performance.now() - startedAt);
    }),
};

/** The load is a resync of 200 objects a second, whoever holds them. */
export const shardCpu: Experiment = {
  rows: ['shard-cpu', 'shard-cpu-one'],
  needs: ['widgets/small'],
  run: (bench) =>
    compare(bench, 'shard-cpu', async (replicas, shards) => {
      const resyncMs = 5 * bench.sizes.small;
      const job = { name: `cpu-${replicas}`, namespace: 'small', shards, pass: 'compute', resyncMs } as const;
      await using group = await startGroup(bench, job);
      group.add(replicas);
      await group.balanced().then(() => sleep(WINDOW_MS));
      const before = await group.read();
      const after = await sleep(2 * WINDOW_MS).then(() => group.read());
      const busiest = Math.max(...after.map(({ cpu }, at) => cpu - before[at]!.cpu));
      return busiest / (total(after, 'passes') - total(before, 'passes'));
    }),
};

export const manySharded: Experiment = {
  rows: ['shard-heap', 'shard-heap-one', 'shard-move', 'shard-move-one'],
  needs: [],
  async run(bench) {
    const { plane, sizes } = bench;
    const namespace = 'sharded';
    const names = Array.from({ length: sizes.sharded }, (_, index) => `widget-${index}`);
    bench.say(`  seeding ${names.length} objects`);
    await plane.request('POST', '/api/v1/namespaces', { metadata: { name: namespace } });
    await inParallel([...names.entries()], ([index, name]) => {
      const { apiVersion, kind, spec } = widget(index);
      return plane.request('POST', pathOf('widgets', namespace), { apiVersion, kind, metadata: { name }, spec });
    });

    await compare(bench, 'shard-heap', async (replicas, shards) => {
      await using group = await startGroup(bench, { name: `many-${replicas}`, namespace, shards });
      group.add(replicas);
      const settle = async () => {
        let last = total(await group.balanced(), 'passes');
        await group.until('came to rest', (all) => last === (last = total(all, 'passes')) && last >= names.length);
      };
      await settle().then(() => sleep(1_000));
      const bytes = Math.max(...(await group.read('SIGHUP')).map((reading) => reading.bytes!));

      // A rolling update of one replica, under writes.
      let isMoving = true;
      const writes = (async () => {
        for (let count = 0; isMoving; count++) {
          const path = pathOf('widgets', namespace, names[(count * 7_919) % names.length]);
          await Promise.all([
            plane.request('PATCH', path, { metadata: { labels: { write: `${replicas}-${count}` } } }),
            sleep(WRITE_PERIOD_MS),
          ]);
        }
      })();
      const since = group.moments.length;
      try {
        group.add(1);
        await group.balanced().then(() => sleep(1_000));
        await group.stopOldest().then(() => sleep(2_000));
      } finally {
        isMoving = false;
        await writes;
      }
      bench.note(bench.contenders[0], {
        [shards ? 'shard-move' : 'shard-move-one']: medianGap(group.moments.slice(since)),
      });
      return bytes / MIB;
    });
  },
};

/** From when a holder is told to drain a shard to the first pass of the next. */
function medianGap(moments: readonly { what: string; shard: number; atMs: number }[]): number {
  const inOrder = moments.toSorted((a, b) => a.atMs - b.atMs);
  const gaps = inOrder.flatMap(({ what, shard, atMs }, at) => {
    const next = what === 'ended' && inOrder.slice(at).find((other) => other.what === 'began' && other.shard === shard);
    return next ? next.atMs - atMs : [];
  });
  if (gaps.length === 0) throw new Error('no shard moved');
  return median(gaps)!;
}
