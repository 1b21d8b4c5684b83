// The ticket operator, with a Lease of two seconds and writes that are slow to set out, so that moves catch passes half done.
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { createOperator } from 'ticket-operator/src/operator.js';

const text = { type: 'string' } as const;
const { values } = parseArgs({ options: { kubeconfig: text, 'health-probe-bind-address': text, shards: text } });
const shards = Number(values.shards);

const manager = createOperator({
  kubeconfig: values.kubeconfig,
  probes: { host: '127.0.0.1', port: Number(values['health-probe-bind-address']!.split(':')[1]) },
  leaderElection: { leaseDurationMs: 2_000, renewDeadlineMs: 1_700, retryPeriodMs: 400, fence: true },
  sharding: shards > 0 ? { shards } : undefined,
});
let isStopping = false;
process.once('SIGTERM', () => (isStopping = true));
manager.intercept(
  async ({ name }, run) => {
    if (name.startsWith('patch tickets')) await sleep(isStopping ? 1_200 : Math.random() ** 3 * 500);
    return run();
  },
  ['request'],
);
await manager.run();
