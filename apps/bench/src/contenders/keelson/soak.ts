import { setTimeout as sleep } from 'node:timers/promises';
import { Lease } from '@keelson/manager';
import { liveBytes } from '../heap.js';
import { digestOf } from '../peer.js';
import { tell } from '../protocol.js';
import { createPeer, type Operator } from './operator.js';

const PASSES_PER_WRITE = 100;

/** Objects come, change and go, under names that never return. */
export async function events(operator: Operator): Promise<void> {
  const { count, warmUp } = operator.job;
  const peer = createPeer(operator);
  let seen = 0;
  let before = 0;
  await peer.start();
  const subscription = peer.informer.subscribe(() => {
    if (++seen === warmUp) before = liveBytes();
    if (seen === count) tell('done', { bytes: liveBytes() - before, digest: digestOf(peer) });
  });
  await subscription.whenSynced();
  tell('ready');
}

/** Most passes find the status as it should be, and some write it. */
export async function passes(operator: Operator): Promise<void> {
  const { manager, resource, scope, job } = operator;
  createPeer(operator);
  let seen = 0;
  let before = 0;
  const controller = manager.controller(resource, {
    ...scope,
    reconcile({ metadata: { namespace, name } }, { status }) {
      if (++seen === job.warmUp) before = liveBytes();
      if (seen === job.count) tell('done', { bytes: liveBytes() - before });
      if (seen >= job.count) return;
      status.condition('Ready', true, 'Reconciled');
      if (seen % PASSES_PER_WRITE === 0) status.set({ revision: `${job.name}-${seen}` });
      controller.trigger({ namespace, name });
    },
  });
  await manager.start();
}

/** Each term provides some state and reconciles, and is then ended by clearing the Lease's holder. */
export async function terms(operator: Operator): Promise<void> {
  const { manager, resource, scope, job } = operator;
  const peer = createPeer(operator);
  let reconciledIn = -1;
  manager.hooks.provide('afterLeaderCacheSync', 'state', () => structuredClone(peer.list()));
  manager.controller(resource, { ...scope, reconcile: (_widget, { term }) => void (reconciledIn = term.number) });
  await manager.start();

  let before = 0;
  for (let seen = 1, last = -1; ; seen++) {
    while (reconciledIn === last) await sleep(1);
    last = reconciledIn;
    if (seen === job.warmUp) before = liveBytes();
    if (seen === job.count) return tell('done', { bytes: liveBytes() - before });
    await manager.client.patch(Lease, { namespace: 'default', name: job.name }, { spec: { holderIdentity: '' } });
  }
}
