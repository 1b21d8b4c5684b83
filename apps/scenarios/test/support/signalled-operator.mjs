// Usage: <scenario> <kubeconfig> <namespace>. It prints a line at each point that a test waits for.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import { ConfigMap, createManager, defineResource } from '@keelson/manager';

const [scenario, kubeconfig, namespace] = process.argv.slice(2);
const here = { namespaces: [namespace] };
const leaderElection = { retryPeriodMs: 250 };
const manager = createManager({ name: namespace, kubeconfig, leaderElection, probes: { host: '127.0.0.1', port: 0 } });
const inputEnded = () => once(process.stdin.resume(), 'end');

manager.status.subscribe(({ state, leader, holder }) => {
  console.log(`${state}, ${leader ? 'leading' : `following ${holder}`}`);
});

if (scenario === 'slow reconcile') {
  const Widget = defineResource({
    group: `${namespace}.example.com`,
    version: 'v1',
    kind: 'Widget',
    plural: 'widgets',
  });
  manager.controller(Widget, {
    async reconcile(widget, { status, signal }) {
      console.log(`reconciling ${widget.metadata.name}, probes on ${manager.ports.probes}`);
      await Promise.all([setTimeout(5_000, undefined, { signal }), inputEnded()]);
      status.condition('Ready', true, 'Done');
    },
  });
} else {
  manager.controller(ConfigMap, { ...here, reconcile() {} });
}

if (scenario.endsWith('CacheSync')) {
  manager.hooks.on(scenario, 'slow', ({ signal }) => {
    console.log('inside the hook');
    return setTimeout(3_600_000, undefined, { signal });
  });
} else if (['leadershipEnded', 'beforeShutdown', 'afterShutdown'].includes(scenario)) {
  manager.hooks.on(scenario, 'slow', async () => {
    console.log('inside the hook');
    await inputEnded();
    console.log('the hook has ended');
  });
  manager.hooks.on('afterLeaderCacheSync', 'stop', () => void manager.stop());
} else if (scenario === 'deaf runnable') {
  manager.add({ name: 'deaf', run: ({ ready }) => (ready(), new Promise(() => {})) }, { runOn: 'every-replica' });
} else if (scenario === 'unheard failure') {
  const run = ({ ready }) => (ready(), inputEnded().then(() => Promise.reject(new Error('the disk is full'))));
  manager.add({ name: 'writer', run }, { runOn: 'every-replica' });
}

if (scenario === 'unheard failure') {
  await manager.start();
} else if (scenario === 'beside a host') {
  const host = createServer(async (request, response) => {
    if (request.url === '/stop') await manager.stop();
    if (request.url === '/close') host.close();
    response.writeHead(200, { connection: 'close' }).end(JSON.stringify(manager.status.snapshot()));
  });
  await Promise.all([once(host.listen(0, '127.0.0.1'), 'listening'), manager.start()]);
  console.log(`host on ${host.address().port}, with ${process.listenerCount('SIGTERM')} signal listeners`);
} else {
  await manager.run();
}
