// Every replica serves feature flags from its cache, and the leader deletes those that have expired.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createCache } from '@keelson/cache';
import { ConfigMap, createClient } from '@keelson/client';
import { createElector, type Term } from '@keelson/leader-election';
import { createGroup, createService, pause } from '@keelson/lifecycle';
import { createLogger, createMetrics, createStatus } from '@keelson/status';

const name = 'flags';
const log = createLogger({ name });
const status = createStatus({ name });
const telemetry = { log, status: status.reporter, metrics: createMetrics({ status }) };
const client = createClient({ name, telemetry });
const cache = createCache({ client, namespaces: 'own', telemetry });
const elector = createElector({ client, name, telemetry });
const flags = cache.informer(ConfigMap, { labelSelector: 'example.com/flag' });

const server = createServer((request, response) =>
  status.handler(request, response, () => {
    if (!flags.synced) return void response.writeHead(503).end();
    const values = flags.list().map(({ metadata, data }) => [metadata.name, data?.value]);
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(Object.fromEntries(values)));
  }),
);

async function deleteExpired({ signal, client }: Term): Promise<void> {
  while (!signal.aborted) {
    for (const { metadata, data } of flags.list()) {
      // A flag that has been extended since it was read is left alone.
      const preconditions = { resourceVersion: metadata.resourceVersion };
      if (Date.parse(data?.expires ?? '') < Date.now()) await client.delete(ConfigMap, metadata, { preconditions });
    }
    await pause(1_000, signal);
  }
}

const jobs = createGroup({ onFailure: 'retry', telemetry });
jobs.add({
  name: 'expiry',
  run({ signal, ready }) {
    ready();
    return elector.run(deleteExpired, { signal, cache });
  },
});

await createService({
  name,
  telemetry,
  async start(scope) {
    await once(server.listen(Number(process.env.PORT ?? 8080), process.env.HOST), 'listening');
    await cache.start(scope);
    await jobs.start(scope, {});
  },
  async stop(scope) {
    await scope.finish('jobs', jobs.stop());
    await scope.finish('cache', cache.stop());
    client.close();
    server.close().closeAllConnections();
  },
}).run();
