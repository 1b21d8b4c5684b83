import { startControlPlane } from '@keelson/testing';
import { seed } from './data/seed.js';
import type { Bench } from './experiments/experiment.js';
import { manyKeys, manyObjects } from './experiments/growth.js';
import { heapAcrossEvents, heapAcrossPasses, heapAcrossTerms } from './experiments/heap.js';
import { handover, largeHandover, takeover } from './experiments/leadership.js';
import { operator } from './experiments/operator.js';
import { idle, schema } from './experiments/overheads.js';
import { reconcile, warmReconcile } from './experiments/reconcile.js';
import { manySharded, shardCpu, shardThroughput } from './experiments/shards.js';
import { syncPods, syncWidgets, tunedSync } from './experiments/sync.js';
import { manyNamespaces } from './experiments/tenants.js';
import { watchPods, watchWidgets } from './experiments/watch.js';
import { createLauncher } from './launch.js';
import { NAMES } from './lineup.js';
import { formatFigure, type Result } from './report/results.js';
import type { Row } from './rows.js';
import { servesStreamingLists } from './server.js';

const EXPERIMENTS = [
  ...[syncWidgets, tunedSync, syncPods, watchWidgets, watchPods, reconcile, handover],
  ...[largeHandover, takeover, manyObjects, manyKeys, idle, schema],
  ...[heapAcrossEvents, heapAcrossPasses, heapAcrossTerms, shardThroughput, shardCpu],
  // Last, since they change many of the objects that others read, and load the server.
  warmReconcile,
  operator,
  manyNamespaces,
  manySharded,
];

export interface Plan extends Pick<Bench, 'sizes' | 'runs' | 'contenders' | 'queue'> {
  readonly rows: readonly Row[];
  say(line: string): void;
}

export interface Outcome {
  readonly results: Result[];
  /** One for each experiment that did not finish. Its rows have no samples. */
  readonly failures: Error[];
  readonly serverVersion: string;
  readonly streaming: boolean;
}

/** Runs what the rows need, one contender at a time, on one control plane. */
export async function runBenchmark({ rows, say, ...settings }: Plan): Promise<Outcome> {
  const results = new Map<string, Result>(rows.map((row) => [row.id, { row, samples: {} }]));
  const wants = (row: string) => results.has(row);
  const experiments = EXPERIMENTS.filter((experiment) => experiment.rows.some(wants));

  say('starting the control plane');
  // Every run of the operator leaves its Services, each with an address.
  await using plane = await startControlPlane({ apiServerFlags: ['--service-cluster-ip-range=10.0.0.0/14'] });
  const streaming = await servesStreamingLists(plane);
  await seed(
    plane,
    experiments.flatMap(({ needs }) => needs),
    settings.sizes,
    say,
  );
  const bench: Bench = {
    ...settings,
    plane,
    streaming,
    launch: createLauncher(plane),
    say,
    wants,
    note({ id }, taken) {
      const shown = Object.entries(taken).flatMap(([row, sample]) => {
        const result = results.get(row);
        if (!result || !(result.row.ratios || id === 'keelson')) return [];
        (result.samples[id] ??= []).push(sample);
        return `${row} ${formatFigure(sample)} ${result.row.unit}`;
      });
      say(`  ${NAMES[id].padEnd(18)} ${shown.join(', ')}`);
    },
  };

  const failures: Error[] = [];
  for (const [at, experiment] of experiments.entries()) {
    const wanted = experiment.rows.filter(wants);
    say(`${at + 1} of ${experiments.length}: ${wanted.join(', ')}`);
    await experiment.run(bench).catch((cause: Error) => {
      for (const row of wanted) results.get(row)!.samples = {};
      failures.push(new Error(`${wanted.join(', ')}: ${cause.message}`, { cause }));
      say(`  failed: ${cause.message}`);
    });
  }
  const { gitVersion } = await plane.request<{ gitVersion: string }>('GET', '/version');
  return { results: [...results.values()], failures, serverVersion: gitVersion, streaming };
}
