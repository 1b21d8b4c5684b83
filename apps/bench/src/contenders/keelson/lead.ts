import { setTimeout as sleep } from 'node:timers/promises';
import { digestOf } from '../peer.js';
import { cpuMicros, tell } from '../protocol.js';
import { createPeer, type Operator } from './operator.js';

const SETTLE_MS = 500;

/** One replica of several. */
export async function lead(operator: Operator): Promise<void> {
  const { manager, resource, scope, job } = operator;
  const peer = createPeer(operator);
  let passes = 0;
  manager.controller(resource, {
    ...scope,
    reconcile() {
      if (++passes === 1) tell('reconciling', { atMs: Date.now() });
      if (passes === job.count) tell('done', { digest: digestOf(peer) });
    },
  });
  manager.hooks.on('afterCacheSync', 'ready', () => tell('ready'));
  await manager.run();
  process.exit(0);
}

/** A leader with a controller, and nothing for it to do. */
export async function idle({ manager, resource, scope }: Operator): Promise<void> {
  await manager.start();
  await new Promise((preflight) => manager.controller(resource, { ...scope, preflight, reconcile() {} }));
  const startMicros = cpuMicros();
  await sleep(SETTLE_MS);
  tell('done', { cpuMicros: startMicros, bytes: process.memoryUsage.rss() });
}
