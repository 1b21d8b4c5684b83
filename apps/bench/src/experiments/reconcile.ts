import { digest, type Item } from '../contenders/digest.js';
import { pathOf } from '../data/collections.js';
import { NAMES, type Contender } from '../lineup.js';
import { WARM_SHARE } from '../rows.js';
import { fewerRuns, finish, interleave, type Bench, type Experiment } from './experiment.js';

interface Batch {
  readonly row: string;
  readonly namespace: 'batch' | 'long';
  readonly warmShare: number;
}

/** Each contender writes a new status to every object of a namespace, on the real server. */
async function writeStatuses(bench: Bench, contenders: readonly Contender[], { row, namespace, warmShare }: Batch) {
  const count = bench.sizes[namespace];
  const warmUp = Math.ceil(count * warmShare);
  const job = { work: 'reconcile', kind: 'widgets', namespace, count, warmUp, concurrency: 4 } as const;
  for (const { contender, run } of interleave(bench, contenders)) {
    const name = `${NAMES[contender.id].toLowerCase()}-${run}`;
    const done = await finish(bench, contender, { ...job, name });
    const { items } = await bench.plane.request<{ items: Item[] }>('GET', pathOf('widgets', namespace));
    const written = items.filter(({ status }) => status?.revision === name).length;
    if (written !== count) throw new Error(`${NAMES[contender.id]} wrote ${written} of ${count} statuses`);
    done.prove('digest', digest(items));
    bench.note(contender, { [row]: done.figure('cpuMicros') / (count - warmUp) });
  }
}

export const reconcile: Experiment = {
  rows: ['reconcile-cpu'],
  needs: ['widgets/batch'],
  run: (bench) =>
    writeStatuses(bench, bench.contenders, { row: 'reconcile-cpu', namespace: 'batch', warmShare: 1 / 4 }),
};

/** For a process whose compiler has done its work. client-node is left out, as it would take minutes. */
export const warmReconcile: Experiment = {
  rows: ['reconcile-warm-cpu'],
  needs: ['widgets/long'],
  run: (bench) =>
    writeStatuses(
      { ...bench, runs: fewerRuns(bench) },
      bench.contenders.filter(({ id }) => id !== 'clientNode'),
      { row: 'reconcile-warm-cpu', namespace: 'long', warmShare: WARM_SHARE },
    ),
};
