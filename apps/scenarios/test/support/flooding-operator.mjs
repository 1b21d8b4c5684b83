// A leader that logs 6 MB, and then prints the port of its probes and metrics.
import process from 'node:process';
import { createManager } from '@keelson/manager';

const [kubeconfig, name] = process.argv.slice(2);
const address = { host: '127.0.0.1', port: 0 };
const leaderElection = { retryPeriodMs: 250 };
const manager = createManager({ name, kubeconfig, leaderElection, probes: address, metrics: address });
manager.hooks.on('afterLeaderCacheSync', 'flood', ({ log }) => {
  for (let line = 0; line < 6_000; line++) log.info('x'.repeat(1_000));
  process.stdout.write(JSON.stringify(manager.ports));
});
await manager.run();
