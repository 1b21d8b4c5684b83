import { request } from 'node:https';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { ConfigMap } from '@keelson/manager';
import { freePort } from '@keelson/testing';
import { expect, it, vi } from 'vitest';
import { aborted, createGate, ELECTION, LOOPBACK, probe, open } from '../support/workbench.js';

/** What dashboards made for controller-runtime ask for: name, type and labels. */
const CONVENTIONAL = `
  controller_runtime_reconcile_total counter controller result
  controller_runtime_reconcile_errors_total counter controller
  controller_runtime_terminal_reconcile_errors_total counter controller
  controller_runtime_reconcile_timeouts_total counter controller
  controller_runtime_reconcile_time_seconds histogram controller
  controller_runtime_max_concurrent_reconciles gauge controller
  controller_runtime_active_workers gauge controller
  workqueue_depth gauge controller name priority
  workqueue_adds_total counter controller name
  workqueue_retries_total counter controller name
  workqueue_queue_duration_seconds histogram controller name
  workqueue_work_duration_seconds histogram controller name
  workqueue_unfinished_work_seconds gauge controller name
  workqueue_longest_running_processor_seconds gauge controller name
  leader_election_master_status gauge name
  rest_client_requests_total counter code host method
  controller_runtime_webhook_requests_total counter code webhook
  controller_runtime_webhook_latency_seconds histogram webhook
  controller_runtime_webhook_requests_in_flight gauge webhook
  process_cpu_seconds_total counter
  process_resident_memory_bytes gauge`
  .trim()
  .split(/\n\s*/);

async function scrape(port) {
  const page = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
  const samples = [...page.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name, pairs = '', value]) => {
    const labels = Object.fromEntries([...pairs.matchAll(/(\w+)="([^"]*)"/g)].map((pair) => pair.slice(1)));
    return { name, labels, value: Number(value) };
  });
  const named = (name) => samples.filter((sample) => sample.name === name);
  const shapes = [...page.matchAll(/^# TYPE (\w+) (\w+)$/gm)].flatMap(([, name, type]) =>
    named(type === 'histogram' ? `${name}_count` : name).map(({ labels }) =>
      [name, type, ...Object.keys(labels).sort()].join(' '),
    ),
  );
  return { named, shapes };
}

/** A manager with one admission route, and a way to call it as the API server would. */
async function withWebhook(bench, options) {
  const directory = join(bench.plane.directory, bench.namespace);
  const [{ cert, key }, ca] = await Promise.all([bench.plane.servingCertificate(), readFile(bench.plane.caFile)]);
  await mkdir(directory);
  await Promise.all([writeFile(join(directory, 'tls.crt'), cert), writeFile(join(directory, 'tls.key'), key)]);
  const manager = bench.manager({ webhooks: { ...LOOPBACK, certificates: { directory } }, ...options });
  manager.webhooks.validate(ConfigMap, () => {});
  const [{ path }] = manager.declarations().webhooks.routes;
  const review = JSON.stringify({
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    request: {
      uid: '1',
      operation: 'CREATE',
      kind: { group: '', version: 'v1', kind: 'ConfigMap' },
      resource: { group: '', version: 'v1', resource: 'configmaps' },
      userInfo: {},
      object: { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } },
    },
  });
  const headers = { 'content-type': 'application/json' };
  const admit = () =>
    new Promise((resolve, reject) => {
      const target = {
        host: '127.0.0.1',
        port: manager.ports.webhooks,
        path,
        method: 'POST',
        headers,
        ca,
        agent: false,
      };
      request(target, resolve).on('error', reject).end(review);
    }).then(async (reply) => JSON.parse(await text(reply)).response.allowed);
  return { manager, path, admit };
}

it('serves every conventional series, with its type and labels', async (context) => {
  const bench = await open(context);
  const { manager, path, admit } = await withWebhook(bench, {
    metrics: LOOPBACK,
    leaderElection: ELECTION,
    shutdownDelayMs: 0,
  });
  manager.controller(ConfigMap, { ...bench.here, reconcile: vi.fn().mockRejectedValueOnce(new Error('once')) });
  const read = async (name) => (await scrape(manager.ports.metrics)).named(name);
  const results = async () =>
    Object.fromEntries(
      (await read('controller_runtime_reconcile_total')).map((each) => [each.labels.result, each.value]),
    );
  await manager.start();
  expect(await results()).toEqual({ success: 0, error: 0, requeue: 0, requeue_after: 0 });
  await Promise.all([bench.putConfigMap('a'), admit()]);
  await expect.poll(results).toEqual({ success: 1, error: 1, requeue: 0, requeue_after: 0 });

  const { shapes, named } = await scrape(manager.ports.metrics);
  expect(CONVENTIONAL.filter((shape) => !shapes.includes(shape))).toEqual([]);
  expect(named('workqueue_retries_total')).toMatchObject([
    { labels: { name: 'configmaps', controller: 'configmaps' }, value: 1 },
  ]);
  expect(named('leader_election_master_status')).toMatchObject([{ labels: { name: bench.namespace }, value: 1 }]);
  expect(named('controller_runtime_webhook_requests_total').filter(({ value }) => value > 0)).toMatchObject([
    { labels: { webhook: path, code: '200' }, value: 1 },
  ]);
  const bounds = named('controller_runtime_reconcile_time_seconds_bucket').map(({ labels }) => labels.le);
  expect([bounds[0], ...bounds.slice(-2)]).toEqual(['0.005', '60', '+Inf']);
});

it('counts admission as in flight until checkpoint 2 has passed, and admits on after readiness drops', async (context) => {
  const bench = await open(context);
  const shared = { ...LOOPBACK, port: await freePort() };
  const { manager, admit } = await withWebhook(bench, { probes: shared, metrics: shared, shutdownDelayMs: 1_000 });
  const [building, closing] = [createGate(), createGate()];
  manager.hooks.on('afterCacheSync', 'index', building.pass);
  manager.add(
    { name: 'last', run: ({ ready, signal }) => (ready(), aborted(signal).then(closing.pass)) },
    { runOn: 'every-replica' },
  );
  const started = manager.start();
  await building.reached;
  const admitted = admit();
  const inFlight = async () => (await scrape(shared.port)).named('controller_runtime_webhook_requests_in_flight');
  await expect.poll(inFlight).toMatchObject([{ value: 1 }]);
  building.open();
  expect(await admitted).toBe(true);
  await started;

  const since = performance.now();
  const stopped = manager.stop();
  await closing.reached;
  expect(performance.now() - since).toBeGreaterThan(950);
  expect([await probe(shared.port, '/readyz'), await admit()]).toEqual([500, true]);
  closing.open();
  await stopped;
});
