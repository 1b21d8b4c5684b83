// A service that knows nothing of Kubernetes. Without an argument it has no socket or timer of its own.
import { createHooks } from '@keelson/hooks';
import { createGroup, createService, whenAborted } from '@keelson/lifecycle';
import { createStatus, createStatusServer } from '@keelson/status';

const status = createStatus({ name: 'plain' });
const telemetry = { status: status.reporter };
const server = process.argv[2] && createStatusServer({ host: '127.0.0.1', port: 0, status });
const hooks = createHooks({ checkpoints: { warmUp: {}, flush: { closing: true } }, telemetry });
const workers = createGroup({ telemetry });

const prices = hooks.provide('warmUp', 'prices', async () => ({ tea: 3 }));
hooks.on('flush', 'orders', () => console.log('flushed'));
workers.add({
  name: 'till',
  async run({ signal, ready }) {
    ready();
    await whenAborted(signal);
    console.log(`tea cost ${prices.get().tea}`);
  },
});
workers.add({ name: 'mailer', run: () => Promise.reject(new Error('no relay')) }, { onFailure: 'continue' });

const service = createService({
  name: 'plain',
  telemetry,
  async start(scope) {
    await server?.start();
    await hooks.run('warmUp', {}, scope);
    await workers.start(scope, {});
  },
  async stop(scope) {
    await scope.finish('workers', workers.stop());
    await scope.finish('flush', hooks.run('flush', {}, scope));
    await server?.stop();
  },
});
const running = service.run();
await service.start();
// Unreferenced, so that it fires only if the service keeps the process alive.
setTimeout(() => console.log(`up on ${server?.port}`), 50).unref();
await running;
