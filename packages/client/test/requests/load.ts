import { createServer } from 'node:http';
import { createSecureServer } from 'node:http2';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { ConfigMap, createClient, Pod, wasRefused } from '../../src/index.js';
import { listen } from '../kubeconfigs/proxies.js';
import { createScratch, kubeconfigOf } from '../kubeconfigs/scratch.js';
import { connect, failureOf, plane } from './setup.js';

/** Resolves, when all are open, with the function that ends each. */
async function openWatches(client, count, options) {
  const stops = [];
  // In batches: a busy machine cannot finish hundreds of handshakes within one dial's deadline.
  while (stops.length < count) {
    const batch = Array.from({ length: Math.min(250, count - stops.length) }, () => {
      const [abort, opened] = [new AbortController(), {}];
      const promise = new Promise((resolve, reject) => Object.assign(opened, { resolve, reject }));
      const given = { ...options, durationMs: 600_000, signal: abort.signal, onOpen: opened.resolve };
      const ended = client.watchEach(Pod, () => {}, given).catch(opened.reject);
      stops.push(() => (abort.abort(), ended));
      return promise;
    });
    await Promise.all(batch);
  }
  return stops;
}

/** A server whose limits the real one cannot be given. It answers deletes, and keeps every other request open. */
async function connectToMock(scheme, create) {
  const requests = [];
  const server = create((request, reply) => {
    requests.push(request.url);
    if (request.method === 'DELETE') reply.end('{"kind":"Status","metadata":{}}');
    else reply.write(' ');
  });
  const { port } = await listen(server, onTestFinished);
  const cluster = { server: `${scheme}://127.0.0.1:${port}`, 'certificate-authority': plane.caFile };
  const kubeconfig = createScratch(onTestFinished).write('config', kubeconfigOf(cluster, { token: 'any' }));
  const client = createClient({ kubeconfig, timeoutMs: 60_000 });
  onTestFinished(() => client.close());
  return { client, requests };
}

async function connectWithStreams(maxConcurrentStreams) {
  const options = { ...(await plane.servingCertificate()), settings: { maxConcurrentStreams } };
  return connectToMock('https', (handle) => createSecureServer(options, handle));
}

const key = { namespace: 'default', name: 'a' };

describe('under load', () => {
  it('writes beside 5,000 watches, and refuses one more until one ends', async () => {
    const namespace = await plane.createNamespace();
    using client = createClient({ kubeconfig: plane.kubeconfig });
    const options = { namespace, resourceVersion: (await client.list(Pod, { namespace })).resourceVersion };
    const [stop] = await openWatches(client, 5_000, options);
    await client.create(ConfigMap, { metadata: { namespace, name: 'a' } });
    await expect(openWatches(client.derive({}), 1, options)).rejects.toThrow(
      `cannot watch pods in "${namespace}": this client has reached its limit of 5000 open watches`,
    );
    await stop();
    await openWatches(client, 1, options);
  });

  it('writes beside more watches than it has HTTP/1.1 connections for other requests', async () => {
    const { client } = await connectToMock('http', createServer);
    await openWatches(client, 1_100);
    expect(await client.delete(ConfigMap, key)).toBe(true);
  });

  it('writes beside its watches where a connection has one stream', async () => {
    const { client } = await connectWithStreams(1);
    await openWatches(client, 40);
    expect(await client.delete(ConfigMap, key)).toBe(true);
  });

  it('does not blame the server for a request that found no room', async () => {
    const { client, requests } = await connectWithStreams(1);
    for (let count = 0; count < 32; count++) void failureOf(client.get(ConfigMap, key));
    await expect.poll(() => requests.length).toBe(32);
    const error = await failureOf(client.delete(ConfigMap, key, { timeoutMs: 100 }));
    expect(error.message).toContain("it was not sent within 100 ms, as this client's connections are full");
    expect(wasRefused(error)).toBe(true);
  });

  it('adds a random share to the wait that Retry-After asks for', async (test) => {
    const { create, proxy } = await connect(test);
    const random = vi.spyOn(Math, 'random').mockReturnValue(0.75);
    onTestFinished(() => random.mockRestore());
    proxy.inject({ times: 1 }, { status: 429, headers: { 'retry-after': '1' } });
    await create('a');
    expect(proxy.requests[1].at - proxy.requests[0].at).toBeGreaterThan(1_740);
  });
});
