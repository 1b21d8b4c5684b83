import type { Kind } from '../contenders/protocol.js';
import { play, record } from '../replay/recording.js';
import { startReplay } from '../replay/server.js';
import { finish, interleave, type Experiment } from './experiment.js';

/** The server makes events far more slowly than any contender takes them, so they are recorded and replayed. */
function watchEvents(kind: Kind, row: string): Experiment {
  return {
    rows: [row],
    needs: [`${kind}/small`],
    async run(bench) {
      const { events } = bench.sizes;
      const recording = await record(bench.plane, kind, 'small');
      for (const { contender } of interleave(bench, bench.contenders)) {
        const { feed, gate, formats, lastVersion, digest } = play(recording, events);
        using replay = await startReplay(bench.plane, feed);
        const done = await finish(
          bench,
          contender,
          { work: 'watch', kind, lastVersion },
          { url: replay.url, whenReady: gate.open },
        );
        done.prove('seen', events);
        done.prove('digest', digest);
        if (kind === 'pods' && contender.id === 'controllerRuntime' && formats.has('json')) {
          throw new Error('controller-runtime watched Pods as JSON, which would be unfair to it');
        }
        // The clock starts when the first event has been handled.
        bench.note(contender, { [row]: done.figure('cpuMicros') / (events - 1) });
      }
    },
  };
}

export const watchWidgets = watchEvents('widgets', 'watch-cr-cpu');
export const watchPods = watchEvents('pods', 'watch-pod-cpu');
