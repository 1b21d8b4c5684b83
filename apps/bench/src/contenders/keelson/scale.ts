import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { digestOf } from '../peer.js';
import { peakBytes, tell } from '../protocol.js';
import { createPeer, type Operator } from './operator.js';

const TICK_MS = 2;

/** Syncs, relists and resyncs a large collection. The informer comes after the Lease, so that all three put it at risk. */
export async function scale(operator: Operator): Promise<void> {
  const { manager, resource, job } = operator;
  let termsLost = 0;
  manager.hooks.on('leadershipEnded', 'count', () => void termsLost++);
  const leading = new Promise((resolve) => manager.hooks.on('afterLeaderCacheSync', 'leading', resolve));
  await manager.start();
  await leading;

  const idleBytes = process.memoryUsage.rss();
  const began = performance.now();
  const synced = await longestStall(async () => {
    const peer = createPeer(operator);
    await peer.informer.subscribe(() => {}).whenSynced();
    return { peer, ms: performance.now() - began, bytes: peakBytes() - idleBytes };
  });
  const { peer, ms, bytes } = synced.value;

  const relisted = await longestStall(async () => {
    const changed = new Promise((resolve) =>
      peer.onUpdate((object) => object.metadata.resourceVersion === job.lastVersion && resolve(undefined)),
    );
    await peer.informer.subscribe(() => {}).whenSynced();
    tell('ready');
    await changed;
  });

  // Each object is reconciled once for the controller's start, so the passes beyond that come from resyncs.
  let passes = 0;
  const resynced = await longestStall(
    () =>
      new Promise((resolve) => {
        const reconcile = (_object: unknown, { signal }: { signal: AbortSignal }) => {
          // Reading the signal makes one, which is the garbage that a real pass leaves.
          signal.throwIfAborted();
          if (++passes === 2 * job.count) resolve(undefined);
        };
        manager.controller(resource, { resyncMs: Math.max(100, job.count / 50), reconcile });
      }),
  );
  tell('done', {
    ms,
    bytes,
    syncStallMs: synced.stallMs,
    relistStallMs: relisted.stallMs,
    resyncStallMs: resynced.stallMs,
    termsLost,
    digest: digestOf(peer),
  });
}

async function longestStall<T>(work: () => Promise<T>): Promise<{ value: T; stallMs: number }> {
  const delays = monitorEventLoopDelay({ resolution: TICK_MS });
  delays.enable();
  // A stall is seen only between two ticks, so there has to be one on each side of the work.
  await sleep(3 * TICK_MS);
  const value = await work();
  await sleep(3 * TICK_MS);
  delays.disable();
  return { value, stallMs: delays.max / 1e6 };
}
