import { once } from 'node:events';
import { connect } from 'node:net';
import { expect, it } from 'vitest';
import { spyLog } from '../test/reports.js';
import { serve } from '../test/serve.js';
import { createMetrics, createStatus, createStatusServer } from './index.js';

const host = '127.0.0.1';
const newStatus = () => createStatus({ name: 'app' });

it('serves only what it was given', async () => {
  const probes = await serve({ status: newStatus() });
  const metrics = await serve({ metrics: createMetrics() });
  expect((await probes.get('/metrics')).code).toBe(404);
  expect(await metrics.get('/statusz')).toMatchObject({ code: 404, body: 'not found: this port serves /metrics\n' });
  const scrape = await metrics.get('/metrics');
  expect(scrape.headers['content-type']).toBe('text/plain; version=0.0.4; charset=utf-8');
  expect(scrape.body).toMatch(/^process_resident_memory_bytes [1-9]/m);
});

it('gives the snapshot as JSON, and answers HEAD but not POST', async () => {
  const status = newStatus();
  const { get } = await serve({ status });
  expect(JSON.parse((await get('/statusz')).body)).toEqual(status.snapshot());
  expect(await get('/healthz', { method: 'HEAD' })).toMatchObject({ code: 200, body: '' });
  expect(await get('/healthz', { method: 'POST' })).toMatchObject({ code: 405, headers: { allow: 'GET, HEAD' } });
});

it.each([
  ['*/*', 'json'],
  ['application/json, text/html', 'json'],
  ['text/html;q=0.5, application/json', 'json'],
  ['text/html;q=0', 'json'],
  ['text/html;q=nonsense', 'json'],
  ['Text/HTML', 'html'],
  ['text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8', 'html'],
])('answers Accept: %s with %s', async (accept, type) => {
  const { get } = await serve({ status: newStatus() });
  expect((await get('/statusz', { headers: { accept } })).headers['content-type']).toContain(type);
});

it('logs a request that it cannot answer, and serves on', async () => {
  const [log, metrics] = [spyLog(), createMetrics()];
  const undo = metrics.include({
    getMetricsAsArray: () => {
      throw new Error('broken');
    },
  });
  const { get } = await serve({ metrics, telemetry: { log } });
  expect(await get('/metrics')).toMatchObject({ code: 500, body: 'broken\n' });
  expect(log.error).toHaveBeenCalledOnce();
  undo();
  expect((await get('/metrics')).code).toBe(200);
});

it('names the address when the port is in use', async () => {
  const { port } = (await serve({ status: newStatus() })).server;
  const server = createStatusServer({ port, host, status: newStatus() });
  await expect(server.start()).rejects.toThrow(`cannot serve probes on ${host}:${port}: the address is already in use`);
  await server.stop();
});

it('closes kept and half-sent connections when it stops', async () => {
  const { server } = await serve({ status: newStatus() });
  const [halfSent, kept] = [connect(server.port, host), connect(server.port, host)];
  const closed = [halfSent, kept].map(
    (socket) => new Promise((resolve) => socket.on('error', () => {}).on('close', resolve)),
  );
  halfSent.write('GET /healthz HT');
  kept.write('GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n');
  await once(kept, 'data');
  await Promise.all([server.stop(), server.stop(), ...closed]);
  expect([halfSent.destroyed, kept.destroyed]).toEqual([true, true]);
});

it('stops before it starts, and while it starts', async () => {
  const unstarted = createStatusServer({ port: 0, host, status: newStatus() });
  await unstarted.stop();
  await expect(unstarted.start()).rejects.toMatchObject({ name: 'AbortError' });
  expect(unstarted.port).toBe(0);

  const starting = createStatusServer({ port: 0, host, status: newStatus() });
  await Promise.all([expect(starting.start()).rejects.toMatchObject({ name: 'AbortError' }), starting.stop()]);
  await expect(once(connect(starting.port, host), 'connect')).rejects.toMatchObject({ code: 'ECONNREFUSED' });
});

it('refuses wrong options by name', () => {
  const status = newStatus();
  expect(() => createStatusServer({ port: '8081', status })).toThrow('port must be a port');
  expect(() => createStatusServer({ port: 0, status: status.reporter })).toThrow(
    'status must be the result of createStatus()',
  );
  expect(() => createStatusServer({ port: 0 })).toThrow('give it status, metrics or both');
});
