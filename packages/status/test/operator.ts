import { vi } from 'vitest';
import { createStatus } from '../src/index.js';
import { declare, failure } from './reports.js';

/** Plays what an operator would report, on a made-up calendar that ends about now. */
export function playOperator(ending: 'healthy' | 'broken' | 'stuck') {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() - (ending === 'stuck' ? 47_000 : 3_800_000) });
  try {
    return play(ending);
  } finally {
    vi.useRealTimers();
  }
}

function play(ending) {
  const identity = 'ipam-operator-6d9f7-x2k4q_7f3a';
  const status = createStatus({ name: 'ipam-operator', identity });
  const { reporter } = status;
  const wait = (ms) => vi.setSystemTime(Date.now() + ms);
  const pass = (name, durations, term) => {
    const start = new Date();
    const hooks = Object.entries(durations).map(([name, durationMs]) => {
      const startedAt = new Date().toISOString();
      wait(durationMs);
      return { name, startedAt, durationMs, failed: false };
    });
    reporter.checkpoint({ name, startedAt: start.toISOString(), durationMs: Date.now() - start, hooks, term });
  };
  const informer = (name, state, objects, error) => {
    const details = () => ({ objects, lastContact: new Date(Date.now() - 2_400).toISOString() });
    return declare(status, `informer:${name}.ipam.example.com`, state, { kind: 'informer', details, error });
  };
  const controller = (name, state, details, more) =>
    declare(status, name, state, { kind: 'controller', details: () => details, ...more });

  reporter.service({ state: 'starting' });
  wait(12);
  pass('beforeCacheSync', { 'check-permissions': 84 });
  informer('ippools', 'running', 3);
  if (ending === 'stuck') {
    informer('ipclaims', 'retrying', 0, failure('cannot list ipclaims: grant list and watch', 'Forbidden'));
    controller('ipclaims', 'pending', { queueDepth: 0 });
    return status;
  }
  informer('ipclaims', 'running', 1_204);
  wait(410);
  pass('afterCacheSync', { 'range-index': 37 });
  wait(21);
  reporter.service({ state: 'running' });
  wait(14_200);
  reporter.leadership({ identity, leader: true, holder: identity, term: 4 });
  pass('beforeLeaderCacheSync', { 'record-takeover': 18 }, 4);
  wait(62);
  pass('afterLeaderCacheSync', { 'allocation-table': 131 }, 4);
  controller('ippools', 'running', { queueDepth: 0 });
  if (ending === 'healthy') {
    controller('ipclaims', 'running', { queueDepth: 2 });
    return status;
  }
  controller('ipclaims', 'running', {
    queueDepth: 17,
    active: [{ key: 'shop/checkout', runningMs: 94_000, overdue: true }],
    failing: [{ key: 'shop/cart', attempts: 6, message: 'configmaps "cart" is forbidden: exceeded quota' }],
  });
  const unserved = failure(
    'dnsendpoints.externaldns.k8s.io/v1alpha1 is not served: is its CRD installed?',
    'ResourceNotServed',
  );
  controller('dns', 'retrying', { queueDepth: 0 }, { error: unserved });
  wait(3_700_000);
  const refused = failure(
    'cannot reach the inventory',
    'Unreachable',
    new Error('connect ECONNREFUSED 127.0.0.1:5432'),
  );
  declare(status, 'inventory-sync', 'retrying', { critical: true, error: refused });
  return status;
}
