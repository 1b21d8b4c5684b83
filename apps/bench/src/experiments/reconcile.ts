import { digest, type Item } from '../contenders/digest.js';
import { pathOf } from '../data/collections.js';
import { NAMES } from '../lineup.js';
import { finish, interleave, type Experiment } from './experiment.js';

/** Each contender writes a new status to every object of a namespace, on the real server. */
export const reconcile: Experiment = {
  rows: ['reconcile-cpu'],
  needs: ['widgets/batch'],
  async run(bench) {
    const count = bench.sizes.batch;
    const warmUp = Math.ceil(count / 4);
    const job = { work: 'reconcile', kind: 'widgets', namespace: 'batch', count, warmUp, concurrency: 4 } as const;
    for (const { contender, run } of interleave(bench, bench.contenders)) {
      const name = `${NAMES[contender.id].toLowerCase()}-${run}`;
      const done = await finish(bench, contender, { ...job, name });
      const { items } = await bench.plane.request<{ items: Item[] }>('GET', pathOf('widgets', 'batch'));
      const written = items.filter(({ status }) => status?.revision === name).length;
      if (written !== count) throw new Error(`${NAMES[contender.id]} wrote ${written} of ${count} statuses`);
      done.prove('digest', digest(items));
      bench.note(contender, { 'reconcile-cpu': done.figure('cpuMicros') / (count - warmUp) });
    }
  },
};
