import { setTimeout as sleep } from 'node:timers/promises';
import { requeueAfter } from '@keelson/manager';
import { liveBytes } from '../heap.js';
import { cpuMicros, tell } from '../protocol.js';
import type { Operator } from './operator.js';

const COMPUTE_MICROS = 2_000;

/** One replica of several, or without `shards` the only one at work. It reports to the harness's service. */
export async function shards({ manager, resource, scope, job }: Operator): Promise<void> {
  const idleBytes = liveBytes();
  const call = (path: string) => fetch(`${job.service}/${path}`).then((reply) => reply.text());
  const state = { passes: 0, reconciled: new WeakSet<object>(), holds: new Set<number>() };

  manager.controller(resource, {
    ...scope,
    runOn: 'shard',
    concurrency: 4,
    async reconcile(_object, { term }) {
      if (!state.reconciled.has(term)) void call(`began/${term.shard.index}/${Date.now()}`);
      state.reconciled.add(term);
      state.passes++;
      if (job.pass === 'compute') for (const until = cpuMicros() + COMPUTE_MICROS; cpuMicros() < until;);
      return job.pass === 'wait' ? call('wait').then(() => requeueAfter(0)) : undefined;
    },
    resyncMs: job.resyncMs,
  });
  manager.add(
    {
      name: 'holding',
      async run({ term, signal, ready }) {
        state.holds.add(term.shard.index);
        ready();
        // The controller is told to drain at the same moment.
        await new Promise((resolve) => signal.addEventListener('abort', resolve));
        state.holds.delete(term.shard.index);
        void call(`ended/${term.shard.index}/${Date.now()}`);
      },
    },
    { runOn: 'shard' },
  );
  const report = (more = {}) =>
    call(
      `report/${encodeURIComponent(JSON.stringify({ pid: process.pid, cpu: cpuMicros(), passes: state.passes, holds: state.holds.size, ...more }))}`,
    );
  process.on('SIGUSR2', () => void report());
  process.on('SIGHUP', () => void report({ bytes: liveBytes() - idleBytes }));
  manager.hooks.on('afterCacheSync', 'ready', () => tell('ready', { pid: process.pid }));
  await manager.run();
  // For its last reports.
  await sleep(200);
  process.exit(0);
}
