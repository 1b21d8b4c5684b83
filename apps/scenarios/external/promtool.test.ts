import { spawnSync } from 'node:child_process';
import { ConfigMap } from '@keelson/manager';
import { expect, it } from 'vitest';
import { ELECTION, LOOPBACK, open, useWorkbench } from '../test/support/workbench.js';

useWorkbench();

it("passes promtool with every package's series", async (context) => {
  const bench = await open(context);
  const webhooks = { ...LOOPBACK, certificates: { namespace: bench.namespace } };
  const manager = bench.manager({ metrics: LOOPBACK, leaderElection: ELECTION, webhooks, shutdownDelayMs: 0 });
  manager.controller(ConfigMap, { ...bench.here, reconcile() {} });
  manager.webhooks.validate(ConfigMap, () => {});
  await manager.start();
  await bench.putConfigMap('a');
  const scrape = async () => (await fetch(`http://127.0.0.1:${manager.ports.metrics}/metrics`)).text();
  await expect.poll(scrape).toMatch(/result="success"\} 1/);

  const input = await scrape();
  for (const prefix of ['workqueue', 'rest_client', 'controller_runtime_webhook', 'keelson_informer', 'keelson_term']) {
    expect(input).toContain(`# TYPE ${prefix}`);
  }
  const promtool = process.env.PROMTOOL ?? 'promtool';
  const { error, status, stdout, stderr } = spawnSync(promtool, ['check', 'metrics'], { input, encoding: 'utf8' });
  expect({ error, status, output: stdout + stderr }).toEqual({ error: undefined, status: 0, output: '' });
});
