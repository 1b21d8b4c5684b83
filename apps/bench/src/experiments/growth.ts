import { listAll } from '../data/collections.js';
import { multiply } from '../replay/multitude.js';
import { startReplay } from '../replay/server.js';
import { fewerRuns, finish, type Experiment } from './experiment.js';

export const manyObjects: Experiment = {
  rows: ['stall-sync', 'stall-relist', 'stall-resync', 'terms-lost', 'growth-time', 'growth-memory'],
  needs: ['widgets/small'],
  async run(bench) {
    const [keelson] = bench.contenders;
    const originals = await listAll(bench.plane, 'widgets', 'small');
    async function measure(count: number, run: number) {
      const { feed, gate, lastVersion, digestAt } = multiply(originals, count, bench.streaming);
      using replay = await startReplay(bench.plane, feed);
      const job = { work: 'scale', kind: 'widgets', name: `scale-${count}-${run}`, count, lastVersion } as const;
      const done = await finish(bench, keelson, job, { url: replay.url, whenReady: gate.open });
      done.prove('digest', digestAt(true));
      return done.figure;
    }
    for (let run = 0; run < fewerRuns(bench); run++) {
      const few = await measure(Math.ceil(bench.sizes.manyObjects / 10), run);
      const many = await measure(bench.sizes.manyObjects, run);
      bench.note(keelson, {
        'stall-sync': many('syncStallMs'),
        'stall-relist': many('relistStallMs'),
        'stall-resync': many('resyncStallMs'),
        'terms-lost': many('termsLost'),
        'growth-time': many('ms') / few('ms'),
        'growth-memory': many('bytes') / Math.max(1, few('bytes')),
      });
    }
  },
};

export const manyKeys: Experiment = {
  rows: ['queue-time', 'queue-memory'],
  needs: [],
  async run(bench) {
    async function measure(count: number) {
      const done = await finish(bench, bench.queue, { work: 'queue', count });
      done.prove('seen', count);
      return done.figure;
    }
    for (let run = 0; run < bench.runs; run++) {
      const few = await measure(Math.ceil(bench.sizes.manyKeys / 10));
      const many = await measure(bench.sizes.manyKeys);
      bench.note(bench.queue, {
        'queue-time': many('ms') / few('ms'),
        'queue-memory': many('bytes') / Math.max(1, few('bytes')),
      });
    }
  },
};
