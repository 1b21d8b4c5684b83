import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { ConfigMap } from '@keelson/manager';
import { expect, it } from 'vitest';
import { aborted, componentOf, LOOPBACK, probe, open } from '../support/workbench.js';

const FORWARDED = { 'x-forwarded-for': '10.0.0.7' };
const read = async (port, path, headers = {}) => (await fetch(`http://127.0.0.1:${port}${path}`, { headers })).text();

/** A manager whose reconcile and whose critical runnable fail, with "private" in the object's name and in both errors. */
async function troubled(bench, probes) {
  const manager = bench.manager({ probes, metrics: LOOPBACK });
  const fail = () => Promise.reject(new Error('private text'));
  manager.controller(ConfigMap, { ...bench.here, reconcile: fail });
  manager.add({ name: 'sync', run: fail }, { runOn: 'every-replica', onFailure: 'retry', critical: true });
  await bench.putConfigMap('private-name');
  await manager.start();
  await expect.poll(() => read(manager.ports.probes, '/statusz')).toContain('private-name');
  return manager.ports;
}

it('shows object names and error text only on loopback, and never in the metrics', async (context) => {
  const { probes, metrics } = await troubled(await open(context), LOOPBACK);
  expect(await read(probes, '/readyz')).toContain('[-]sync failed: retrying: private text\n');
  expect(await read(probes, '/readyz', FORWARDED)).toContain('[-]sync failed: retrying: Error\n');
  expect(await read(probes, '/statusz', FORWARDED)).not.toContain('private');
  const scrape = await read(metrics, '/metrics');
  expect(scrape).toContain('keelson_component_state{component="sync",kind="runnable",state="retrying"} 1');
  expect(scrape).not.toContain('private');
});

it('shows them to everyone when probes.details says so', async (context) => {
  const { probes } = await troubled(await open(context), { ...LOOPBACK, details: 'everyone' });
  expect(await read(probes, '/statusz', FORWARDED)).toContain('private-name');
});

it('retries a reconcile that throws an error with no message, and cuts what JSON.parse quotes', async (context) => {
  const bench = await open(context);
  const manager = bench.manager();
  let passes = 0;
  manager.controller(ConfigMap, {
    ...bench.here,
    reconcile() {
      if (passes++ === 0) throw Object.assign(new Error(), { message: null });
      JSON.parse('hunter2');
    },
  });
  await bench.putConfigMap('a');
  await manager.start();
  const reported = () => [manager.status.snapshot(), bench.logs].map((each) => JSON.stringify(each));
  await expect.poll(reported).toEqual(Array(2).fill(expect.stringContaining('is not valid JSON')));
  expect(reported().join()).not.toContain('hunter2');
});

it('shows a runnable that says it is degraded, and stays ready', async (context) => {
  const manager = (await open(context)).manager({ probes: LOOPBACK });
  let degraded;
  const run = (given) => (({ degraded } = given), given.ready(), aborted(given.signal));
  manager.add({ name: 'sync', run }, { runOn: 'every-replica', critical: true });
  await manager.start();
  degraded(new Error('the inventory is read-only'));
  expect(componentOf(manager, 'sync')).toMatchObject({ state: 'degraded', message: 'the inventory is read-only' });
  expect(await read(manager.ports.probes, '/statusz', { accept: 'text/html' })).toContain('Ready, with problems');
  expect(await probe(manager.ports.probes, '/readyz')).toBe(200);
  degraded();
  expect(componentOf(manager, 'sync').state).toBe('running');
});

it('renews the Lease, answers probes and stops on SIGTERM while nobody reads standard error', async (context) => {
  const { plane, namespace, holder } = await open(context);
  const fixture = fileURLToPath(new URL('../support/flooding-operator.mjs', import.meta.url));
  const child = spawn(process.execPath, [fixture, plane.kubeconfig, namespace]);
  context.onTestFinished(() => void (child.kill('SIGKILL'), child.stderr.destroy()));
  const exited = once(child, 'exit');
  const ports = JSON.parse(await once(child.stdout, 'data'));

  const lease = `/apis/coordination.k8s.io/v1/namespaces/default/leases/${namespace}`;
  const renewals = new Set();
  await expect
    .poll(async () => renewals.add((await plane.request('GET', lease)).spec.renewTime).size)
    .toBeGreaterThan(2);
  expect(await probe(ports.probes, '/healthz')).toBe(200);
  expect(await read(ports.metrics, '/metrics')).toMatch(/^keelson_log_lines_dropped_total [1-9]/m);
  child.kill('SIGTERM');
  expect(await exited).toEqual([0, null]);
  expect(await holder()).toBe('');
});
