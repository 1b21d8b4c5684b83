import { setTimeout as sleep } from 'node:timers/promises';
import { inParallel } from '../data/collections.js';
import { countOnServer } from '../server.js';
import type { Experiment } from './experiment.js';

const SETTLE_MS = 300;
/** A streamed list is a watch, and has a series of its own. */
const NAMESPACED_LISTS =
  /^apiserver_(request_total\{.*scope="namespace".*verb="LIST"|watch_list_duration_seconds_count\{.*scope="namespace")/;

export const manyNamespaces: Experiment = {
  rows: ['handover-namespaces', 'namespace-join', 'namespace-join-lists'],
  needs: [],
  async run(bench) {
    const { plane, sizes, runs } = bench;
    const [keelson] = bench.contenders;
    const names = Array.from({ length: sizes.namespaces + 1 }, (_, index) => `tenant-${index}`);
    await inParallel(names, async (name) => {
      await plane.request('POST', '/api/v1/namespaces', { metadata: { name } });
      for (const plural of ['configmaps', 'secrets', 'serviceaccounts']) {
        await plane.request('POST', `/api/v1/namespaces/${name}/${plural}`, { metadata: { name: 'one' } });
      }
    });
    const select = (name: string) =>
      plane.request('PATCH', `/api/v1/namespaces/${name}`, { metadata: { labels: { tenant: '' } } });
    await inParallel(names.slice(1), select);

    const launch = () => bench.launch(keelson, { work: 'tenants', name: 'tenants', count: sizes.namespaces });
    let leader = launch();
    try {
      await leader.reached('reconciling');
      for (let run = 0; run < runs; run++) {
        await using last = leader;
        leader = launch();
        await leader.reached('ready');
        await sleep(SETTLE_MS);
        const signalledAt = Date.now();
        last.kill('SIGTERM');
        bench.note(keelson, {
          'handover-namespaces': (await leader.reached('reconciling')).figure('atMs') - signalledAt,
        });
      }
      const lists = await countOnServer(plane, NAMESPACED_LISTS);
      const selectedAt = Date.now();
      await select(names[0]!);
      const ms = (await leader.reached('done')).figure('atMs') - selectedAt;
      bench.note(keelson, {
        'namespace-join': ms,
        'namespace-join-lists': (await countOnServer(plane, NAMESPACED_LISTS)) - lists,
      });
    } finally {
      await leader[Symbol.asyncDispose]();
    }
  },
};
