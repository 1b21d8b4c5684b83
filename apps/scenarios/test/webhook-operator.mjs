// An operator that marks each ConfigMap it admits. Arguments: the probes' port, the webhook's, and its certificates.
import { ConfigMap, createManager } from '@keelson/manager';

const [probes, webhooks, directory] = process.argv.slice(2);
const manager = createManager({
  name: 'marker',
  probes: { host: '127.0.0.1', port: Number(probes) },
  webhooks: { host: '127.0.0.1', port: Number(webhooks), certificates: { directory } },
});
manager.webhooks.mutate(ConfigMap, ({ object }) => void (object.data = { admitted: 'yes' }), { path: '/mark' });
await manager.run();
