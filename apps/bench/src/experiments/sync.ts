import { digest } from '../contenders/digest.js';
import type { Kind } from '../contenders/protocol.js';
import { listAll } from '../data/collections.js';
import { NAMES, tunedForMemory, type Contender } from '../lineup.js';
import { countOnServer } from '../server.js';
import { finish, interleave, MIB, type Bench, type Experiment } from './experiment.js';

const STREAMED_LISTS = /^apiserver_watch_list_duration_seconds_count/;

/** From the start of the process to a full cache, against the real server. Yields each contender's report. */
async function* coldSyncs(bench: Bench, contenders: readonly Contender[], job: { kind: Kind; reads?: number }) {
  const { plane } = bench;
  const objects = await listAll(plane, job.kind);
  const expected = digest(objects);
  const bytes = objects.reduce((sum, object) => sum + Buffer.byteLength(JSON.stringify(object)), 0);
  bench.say(`  ${objects.length} ${job.kind}, of ${Math.round(bytes / objects.length)} bytes on average`);
  for (const { contender } of interleave(bench, contenders)) {
    const mustStream = bench.streaming && contender.id !== 'clientNode';
    const streamed = mustStream && (await countOnServer(plane, STREAMED_LISTS));
    const done = await finish(bench, contender, { work: 'sync', ...job });
    done.prove('digest', expected);
    if (mustStream && streamed === (await countOnServer(plane, STREAMED_LISTS))) {
      throw new Error(`${NAMES[contender.id]} did not stream its list`);
    }
    yield { contender, done };
  }
}

function onDefaults(kind: Kind, row: string, readRow?: string): Experiment {
  return {
    rows: [`${row}-cpu`, `${row}-rss`, ...(readRow ? [readRow] : [])],
    needs: [kind],
    async run(bench) {
      const reads = readRow && bench.wants(readRow) ? bench.sizes.reads : undefined;
      for await (const { contender, done } of coldSyncs(bench, bench.contenders, { kind, reads })) {
        bench.note(contender, {
          [`${row}-cpu`]: done.figure('cpuMicros') / 1e6,
          [`${row}-rss`]: done.figure('peakBytes') / MIB,
          ...(reads && { [readRow!]: done.figure('readMicros') }),
        });
      }
    },
  };
}

export const syncWidgets = onDefaults('widgets', 'sync-cr', 'read');
export const syncPods = onDefaults('pods', 'sync-pod');

export const tunedSync: Experiment = {
  rows: ['sync-cr-rss-tuned'],
  needs: ['widgets'],
  async run(bench) {
    for await (const { contender, done } of coldSyncs(bench, bench.contenders.map(tunedForMemory), {
      kind: 'widgets',
    })) {
      bench.note(contender, { 'sync-cr-rss-tuned': done.figure('peakBytes') / MIB });
    }
  },
};
