import { ConfigMap, Namespace, ResourceNotServedError, Secret, watching } from '@keelson/manager';
import { it } from 'vitest';
import { componentOf, open } from '../support/workbench.js';

it.concurrent(
  'works without an optional kind, in silence, and reconciles everything when it comes and goes',
  async (context) => {
    const { expect } = context;
    const { Widget, namespace, ...bench } = await open(context);
    const manager = bench.manager(bench.here);
    const passes = [];
    manager.controller(ConfigMap, {
      owns: [{ resource: Widget, optional: true }],
      watches: [watching(Widget, () => [], { optional: true, metadataOnly: true })],
      async reconcile(_, { apply, serves }) {
        passes.push(serves(Widget));
        if (serves(Widget) && !removing) await apply(Widget, { spec: {} });
      },
    });
    let removing = false;
    const states = new Set();
    await bench.putConfigMap('a');
    await manager.start();
    manager.status.subscribe(({ components }) => components.forEach(({ state }) => states.add(state)));
    await expect.poll(() => passes).toEqual([false]);

    await bench.installWidgets();
    await expect.poll(() => manager.client.find(Widget, { namespace, name: 'a' })).toBeDefined();
    removing = true;
    await bench.removeWidgets();
    await expect.poll(() => passes.at(-1)).toBe(false);
    removing = false;
    await bench.installWidgets();
    await expect.poll(() => manager.client.find(Widget, { namespace, name: 'a' })).toBeDefined();
    expect([...states].filter((state) => state !== 'running')).toEqual([]);
    expect(bench.logs.filter(({ level }) => level !== 'info')).toEqual([]);
  },
);

it.concurrent(
  'needs no right to an optional kind while it is absent, and names a kind that was not declared',
  async (context) => {
    const { expect } = context;
    const { Widget, plane, ...bench } = await open(context);
    const user = await plane.createUser({
      rules: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['list', 'watch'] }],
    });
    const manager = bench.manager({ ...bench.here, kubeconfig: user.kubeconfig });
    manager.controller(ConfigMap, {
      owns: [{ resource: Widget, optional: true }],
      reconcile: (_, { serves }) => void serves(Secret),
    });
    await bench.putConfigMap('a');
    await manager.start();
    await expect
      .poll(() => componentOf(manager, 'configmaps').details.failing[0]?.message)
      .toContain('serves(secrets) needs that kind');
  },
);

it.concurrent('starts a controller for a kind that is named at run time', async (context) => {
  const { expect } = context;
  const { Widget, ...bench } = await open(context);
  const manager = bench.manager(bench.here);
  await manager.start();
  const name = { group: Widget.group, kind: 'Widget' };
  await expect(manager.client.resolve(name)).rejects.toThrow(ResourceNotServedError);
  await bench.installWidgets();
  await bench.putWidget('a');
  const seen = [];
  manager.controller(await manager.client.resolve(name), {
    reconcile: ({ metadata }) => void seen.push(metadata.name),
  });
  await expect.poll(() => seen).toEqual(['a']);
});

it('resolves kinds beside an aggregated API that is down', async (context) => {
  const { expect } = context;
  const { plane, manager } = await open(context);
  const { client } = manager();
  const spec = { group: 'dead.example.com', version: 'v1', groupPriorityMinimum: 1, versionPriority: 1 };
  const service = { namespace: 'default', name: 'absent' };
  await plane.apply({
    apiVersion: 'apiregistration.k8s.io/v1',
    kind: 'APIService',
    metadata: { name: 'v1.dead.example.com' },
    spec: { ...spec, service },
  });
  await expect.poll(() => client.resolve({ group: spec.group, kind: 'Any' }).catch(({ code }) => code)).toBe(503);

  expect(await client.resolve({ group: '', kind: 'Namespace' })).toMatchObject({
    plural: Namespace.plural,
    scope: 'Cluster',
  });
  expect(await client.resolve({ group: 'apps', kind: 'Deployment' })).toMatchObject({
    apiVersion: 'apps/v1',
    scope: 'Namespaced',
  });
  const autoscaler = { group: 'autoscaling', kind: 'HorizontalPodAutoscaler' };
  expect((await client.resolve(autoscaler)).version).toBe('v2');
  expect((await client.resolve({ ...autoscaler, version: 'v1' })).version).toBe('v1');
  await expect(client.resolve({ ...autoscaler, version: 'v9' })).rejects.toThrow('in autoscaling, version v9');
  await expect(client.resolve({ group: 'apps', kind: 'Scale' })).rejects.toThrow('no kind Scale in apps');
  await expect(client.resolve({ group: '../api', kind: 'Pod' })).rejects.toThrow('group must be a DNS name');
});
