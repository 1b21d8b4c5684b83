import { churn, CHURN_PERIOD } from '../replay/churn.js';
import { startReplay } from '../replay/server.js';
import { fewerRuns, finish, MIB, type Experiment } from './experiment.js';

/** The heap is first measured a quarter of the way in, when the code has been compiled and bounded histories are full. */
const WARM_UP_SHARE = 1 / 4;

export const heapAcrossEvents: Experiment = {
  rows: ['heap-events'],
  needs: [],
  async run(bench) {
    const [keelson] = bench.contenders;
    const periods = Math.max(2, Math.ceil(bench.sizes.soakEvents / CHURN_PERIOD));
    const [count, warmUp] = [periods * CHURN_PERIOD, Math.ceil(periods * WARM_UP_SHARE) * CHURN_PERIOD];
    for (let run = 0; run < fewerRuns(bench); run++) {
      const { feed, gate, digest } = churn(count);
      using replay = await startReplay(bench.plane, feed);
      const job = { work: 'events', kind: 'widgets', count, warmUp } as const;
      const done = await finish(bench, keelson, job, { url: replay.url, whenReady: gate.open });
      done.prove('digest', digest);
      bench.note(keelson, { 'heap-events': done.figure('bytes') / MIB });
    }
  },
};

function heapAcross(work: 'passes' | 'terms', row: string, size: 'soakPasses' | 'soakTerms'): Experiment {
  return {
    rows: [row],
    needs: ['widgets/tiny'],
    async run(bench) {
      const [keelson] = bench.contenders;
      const count = bench.sizes[size];
      const job = {
        work,
        kind: 'widgets',
        namespace: 'tiny',
        count,
        warmUp: Math.ceil(count * WARM_UP_SHARE),
      } as const;
      for (let run = 0; run < fewerRuns(bench); run++) {
        const done = await finish(bench, keelson, { ...job, name: `${work}-${run}` });
        bench.note(keelson, { [row]: done.figure('bytes') / MIB });
      }
    },
  };
}

export const heapAcrossPasses = heapAcross('passes', 'heap-reconciles', 'soakPasses');
export const heapAcrossTerms = heapAcross('terms', 'heap-terms', 'soakTerms');
