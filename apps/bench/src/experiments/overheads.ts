import { listAll } from '../data/collections.js';
import { multiply } from '../replay/multitude.js';
import { startReplay } from '../replay/server.js';
import { fewerRuns, finish, MIB, type Experiment } from './experiment.js';

export const idle: Experiment = {
  rows: ['idle-rss', 'kubeconfig-rss', 'kubeconfig-cpu'],
  needs: [],
  async run(bench) {
    const [keelson] = bench.contenders;
    const job = { work: 'idle', kind: 'widgets', namespace: 'default' } as const;
    for (let run = 0; run < bench.runs; run++) {
      const pod = await finish(bench, keelson, { ...job, name: `pod-${run}` });
      const outside = await finish(bench, keelson, { ...job, name: `outside-${run}` }, { kubeconfig: true });
      bench.note(keelson, {
        'idle-rss': pod.figure('bytes') / MIB,
        'kubeconfig-rss': (outside.figure('bytes') - pod.figure('bytes')) / MIB,
        'kubeconfig-cpu': (outside.figure('cpuMicros') - pod.figure('cpuMicros')) / 1_000,
      });
    }
  },
};

/** What it costs to check every object. */
export const schema: Experiment = {
  rows: ['schema-cpu'],
  needs: ['widgets/small'],
  async run(bench) {
    const [keelson] = bench.contenders;
    const originals = await listAll(bench.plane, 'widgets', 'small');
    const { feed, digestAt } = multiply(originals, bench.sizes.widgets, bench.streaming);
    using replay = await startReplay(bench.plane, feed);
    async function seconds(schema: boolean): Promise<number> {
      const done = await finish(bench, keelson, { work: 'sync', kind: 'widgets', bare: !schema }, { url: replay.url });
      done.prove('digest', digestAt(false));
      return done.figure('cpuMicros') / 1e6;
    }
    for (let run = 0; run < fewerRuns(bench); run++) {
      bench.note(keelson, { 'schema-cpu': (await seconds(true)) - (await seconds(false)) });
    }
  },
};
