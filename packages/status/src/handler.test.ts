import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, it, onTestFinished } from 'vitest';
import { declare } from '../test/reports.js';
import { createMetrics, createStatus } from './index.js';

async function serve(listener) {
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return async (path, init?) => {
    const response = await fetch(`http://127.0.0.1:${server.address().port}${path}`, init);
    return `${response.status} ${await response.text()}`;
  };
}

it("serves the probes, the page and the metrics on the user's server, and passes the rest on", async () => {
  const status = createStatus({ name: 'shop' });
  createMetrics({ status });
  const get = await serve((request, response) => status.handler(request, response, () => response.end('mine')));
  expect(await get('/readyz')).toContain('500 [-]lifecycle failed');
  status.reporter.service({ state: 'running' });
  expect([await get('/readyz'), await get('/healthz/ping?x')]).toEqual(['200 ok', '200 ok']);
  expect(await get('/statusz', { headers: { accept: 'text/html' } })).toContain('<html');
  expect(await get('/metrics')).toContain('process_cpu_seconds_total');
  for (const path of ['/', '/readyzone', '/metrics/mine']) expect(await get(path, { method: 'POST' })).toBe('200 mine');
});

it.for([
  { details: undefined, shown: false },
  { details: 'everyone', shown: true },
])('shows error text to a caller behind a proxy: $shown', async ({ details, shown }) => {
  const status = createStatus({ name: 'shop', details });
  declare(status, 'dns', 'running').set({ state: 'degraded', error: new Error('private words') });
  const get = await serve(status.handler);
  expect((await get('/statusz', { headers: { via: 'proxy' } })).includes('private words')).toBe(shown);
  expect(await get('/metrics')).toMatch(/^404/);
});
