import { digest } from '../contenders/digest.js';
import type { Kind } from '../contenders/protocol.js';
import { listAll } from '../data/collections.js';
import { finish, interleave, MIB, type Experiment } from './experiment.js';

/** From the start of the process to a full cache, against the real server. */
function coldSync(kind: Kind, row: string, readRow?: string): Experiment {
  return {
    rows: [`${row}-cpu`, `${row}-rss`, ...(readRow ? [readRow] : [])],
    needs: [kind],
    async run(bench) {
      const objects = await listAll(bench.plane, kind);
      const expected = digest(objects);
      const bytes = objects.reduce((sum, object) => sum + Buffer.byteLength(JSON.stringify(object)), 0);
      bench.say(`  ${objects.length} ${kind}, of ${Math.round(bytes / objects.length)} bytes on average`);
      const reads = readRow && bench.wants(readRow) ? bench.sizes.reads : undefined;
      for (const { contender } of interleave(bench, bench.contenders)) {
        const done = await finish(bench, contender, { work: 'sync', kind, reads });
        done.prove('digest', expected);
        bench.note(contender, {
          [`${row}-cpu`]: done.figure('cpuMicros') / 1e6,
          [`${row}-rss`]: done.figure('peakBytes') / MIB,
          ...(reads && { [readRow!]: done.figure('readMicros') }),
        });
      }
    },
  };
}

export const syncWidgets = coldSync('widgets', 'sync-cr', 'read');
export const syncPods = coldSync('pods', 'sync-pod');
