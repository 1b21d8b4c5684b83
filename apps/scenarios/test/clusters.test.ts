import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { createClient } from '@keelson/client';
import { ConfigMap, Secret, TermEndedError, watching } from '@keelson/manager';
import { startControlPlane, startFaultProxy } from '@keelson/testing';
import { afterAll, beforeAll, it } from 'vitest';
import { kubeconfigText } from './support/kubeconfig-text.js';
import { componentOf, createGate, ELECTION, open, useWorkbench } from './support/workbench.js';

useWorkbench();
let far, admin;
beforeAll(async () => {
  far = await startControlPlane();
  admin = createClient({ kubeconfig: far.kubeconfig });
});
afterAll(() => (admin?.close(), far?.stop()));

async function setUp(context, options?) {
  const bench = await open(context);
  const there = await far.createNamespace();
  const manager = bench.manager({ ...bench.here, ...options });
  const proxy = await startFaultProxy(far);
  context.onTestFinished(() => proxy.stop());
  return {
    ...{ bench, manager, proxy, there, expect: context.expect },
    connect: (at = proxy) =>
      manager.cluster('east', { kubeconfig: { text: kubeconfigText(far, at) }, namespaces: [there] }),
    put: (name, value = '1') => admin.apply(ConfigMap, { metadata: { namespace: there, name }, data: { value } }),
    unwell: () =>
      manager.status
        .snapshot()
        .components.filter(({ state }) => state !== 'running')
        .map(({ name, state }) => `${name} ${state}`),
  };
}

it('works in both clusters, and in its own while the other goes down and comes back', async (context) => {
  const { expect, bench, manager, there, connect, put, unwell } = await setUp(context, { leaderElection: ELECTION });
  const east = connect(far);
  const remote = east.cache.informer(ConfigMap);
  const seen = [];
  east.controller(ConfigMap, {
    owns: [Secret],
    reconcile: async ({ data }, { apply }) => void (await apply(Secret, { stringData: data })),
  });
  manager.controller(ConfigMap, {
    watches: [watching(remote, ({ metadata }) => ({ namespace: bench.namespace, name: metadata.name }))],
    reconcile: ({ metadata: { name } }) =>
      void seen.push(`${name} ${remote.get({ namespace: there, name })?.data.value}`),
  });
  const copyOf = async (name) => atob((await admin.find(Secret, { namespace: there, name }))?.data.value ?? '');
  await bench.putConfigMap('a');
  await manager.start();
  await put('a');
  await expect.poll(() => copyOf('a')).toBe('1');
  await expect.poll(() => seen).toContain('a 1');
  expect(manager.declarations().access.filter(({ resource }) => resource === Secret)).toEqual([]);

  await far.stopApiServer();
  await expect
    .poll(unwell)
    .toEqual(['cluster:east degraded', 'east/informer:configmaps degraded', 'east/informer:secrets degraded']);
  await bench.setHolder('');
  await expect.poll(() => manager.status.snapshot().term).toBe(1);
  await bench.putConfigMap('b');
  await expect.poll(() => seen).toContain('b undefined');
  expect((await manager.status.probe('readyz')).every(({ ok }) => ok)).toBe(true);

  await far.startApiServer();
  await put('b', '2');
  await expect.poll(() => copyOf('b')).toBe('2');
  await expect.poll(() => seen).toContain('b 2');
  await expect.poll(unwell).toEqual([]);
});

it.concurrent('starts while the other cluster is silent', async (context) => {
  const { expect, manager, proxy, connect, put } = await setUp(context);
  const silence = proxy.holdRequest({});
  const seen = [];
  connect().controller(ConfigMap, { reconcile: ({ metadata }) => void seen.push(metadata.name) });
  await manager.start();
  await expect.poll(() => componentOf(manager, 'cluster:east')).toMatchObject({ state: 'degraded', reason: 'Timeout' });
  await put('a');
  silence.release();
  await expect.poll(() => seen).toEqual(['a']);
});

it.concurrent('removes a cluster with all that is in it, and deletes nothing', async (context) => {
  const { expect, manager, proxy, connect, put } = await setUp(context);
  await manager.start();
  const east = connect();
  const [events, gate] = [[], createGate()];
  east.cache.informer(ConfigMap).subscribe(({ type }) => events.push(type), { onLeft: () => events.push('left') });
  east.controller(ConfigMap, {
    async reconcile(_, { events }) {
      events.normal('Seen', 'seen');
      await gate.pass();
    },
    onDeleted: () => void events.push('onDeleted'),
  });
  expect(connect).toThrow('"cluster:east" has already been added');
  await put('a');
  await gate.reached;
  const removed = east.remove();
  expect(() => east.controller(Secret, { reconcile() {} })).toThrow('has been removed');
  gate.open();
  await removed;

  expect(events).toEqual(['added', 'left']);
  expect(manager.status.snapshot().components).toEqual([]);
  expect(await manager.metrics.render()).not.toMatch(new RegExp(`east|${new URL(proxy.url).host}`));
  await expect.poll(() => proxy.openConnections).toBe(0);
  await expect(east.client.list(ConfigMap)).rejects.toThrow('closed');
  connect();
  await expect.poll(() => componentOf(manager, 'cluster:east').state).toBe('running');
});

it.concurrent('stops writing to the other cluster when the term ends', async (context) => {
  const { expect, bench, manager, there, connect, put } = await setUp(context, { leaderElection: ELECTION });
  const east = connect();
  const gate = createGate();
  const errors = [];
  east.controller(ConfigMap, {
    async reconcile(_, { client, term }) {
      await gate.pass();
      for (const each of [client, term.guard(admin), east.client]) {
        await each
          .create(Secret, { metadata: { namespace: there, name: 'late' } })
          .catch((error) => errors.push(error));
      }
    },
  });
  await put('a');
  await manager.start();
  await gate.reached;
  await bench.setHolder('another');
  await expect.poll(() => manager.status.snapshot().leader).toBe(false);
  gate.open();
  await expect.poll(() => errors).toEqual(Array(3).fill(expect.any(TermEndedError)));
});

it.concurrent('runs no plugin that a kubeconfig from a Secret names', async (context) => {
  const { expect, manager } = await setUp(context);
  const marker = join(far.directory, 'plugin-ran');
  manager.cluster('east', {
    kubeconfig: { text: kubeconfigText(far, far, { exec: { command: 'touch', args: [marker] } }) },
  });
  expect(() => manager.cluster('west', {})).toThrow('kubeconfig must be');
  await manager.start();
  await expect
    .poll(() => componentOf(manager, 'cluster:east'))
    .toMatchObject({ state: 'degraded', message: expect.stringContaining('"exec" could run code here') });
  expect(existsSync(marker)).toBe(false);
});
