import { startOperator } from '@keelson/harness';
import { ConfigMap, CronJob, Job, PodDisruptionBudget, Secret, Service, StatefulSet } from '@keelson/manager';
import { customResourceDefinition } from '@keelson/manifests';
import { expect, it, onTestFinished } from 'vitest';
import { Database, ServiceMonitor } from '../src/database.js';
import * as module from '../src/operator.js';

const backup = { schedule: '0 3 * * *', claimName: 'backups' };

async function setUp(spec = {}, settings = {}) {
  const operator = await startOperator(module, { settings });
  onTestFinished(operator.stop);
  const { client, namespace, settled } = operator;
  const key = { namespace, name: 'shop' };
  const create = () =>
    client.create(Database, { metadata: key, spec: { version: '17', storage: '1Gi', ...spec } }).then(() => settled());
  await create();
  return {
    ...operator,
    key,
    create,
    edit: (spec) => client.patch(Database, key, { spec }).then(() => settled()),
    remove: () => client.delete(Database, key).then(() => settled()),
    read: (resource) => client.find(resource, key),
    async names(...resources) {
      const lists = await Promise.all(resources.map((resource) => client.list(resource, { namespace })));
      return lists.flatMap(({ items }) => items.map(({ kind, metadata }) => `${kind} ${metadata.name}`));
    },
    async verdict() {
      const { type, message } = (await client.get(Database, key)).status.conditions.find(
        ({ status }) => status === 'True',
      );
      return `${type} ${message}`.trim();
    },
  };
}

it('sets each database up in turn once the server is ready, and is ready only then', async () => {
  const { names, verdict, markReady } = await setUp({
    databases: ['orders', 'users'],
    resources: { limits: { cpu: 2 } },
  });
  expect(await names(Secret, ConfigMap, Service, StatefulSet, PodDisruptionBudget, Job)).toEqual([
    ...[
      'Secret shop',
      'ConfigMap shop',
      'Service shop',
      'Service shop-pods',
      'StatefulSet shop',
      'PodDisruptionBudget shop',
    ],
  ]);
  expect(await verdict()).toMatch(/^Reconciling StatefulSet test\/shop is not ready/);
  await markReady(StatefulSet, 'shop');
  expect([await names(Job), await verdict()]).toEqual([
    ['Job shop-create-orders'],
    expect.stringMatching(/^Reconciling Job/),
  ]);
  await markReady();
  expect([await names(Job), await verdict()]).toEqual([['Job shop-create-orders', 'Job shop-create-users'], 'Ready']);
});

it('is stalled by a Job that failed, until someone deletes that', async () => {
  const { client, namespace, verdict, markReady, markFailed } = await setUp({ databases: ['orders'] });
  await markReady(StatefulSet, 'shop');
  await markFailed(Job, 'shop-create-orders');
  expect(await verdict()).toMatch(/^Stalled Job .* BackoffLimitExceeded/);
  await client.delete(Job, { namespace, name: 'shop-create-orders' });
  await markReady();
  expect(await verdict()).toBe('Ready');
});

it('rolls the pods for a new parameter, and keeps the password', async () => {
  const { read, edit, verdict, markReady } = await setUp();
  await markReady();
  const [secret, before] = [await read(Secret), await read(StatefulSet)];
  await edit({ parameters: { application_name: "it's" } });
  expect((await read(ConfigMap)).data['postgresql.conf']).toContain("application_name = 'it''s'\n");
  expect((await read(StatefulSet)).spec.template.metadata).not.toEqual(before.spec.template.metadata);
  expect([await verdict(), await read(Secret)]).toEqual([expect.stringMatching(/^Reconciling/), secret]);
});

it('writes nothing after a restart', async () => {
  const operator = await startOperator(module);
  onTestFinished(operator.stop);
  const spec = { version: '17', storage: '1024Mi', backup, databases: ['a'], resources: { limits: { cpu: '0.5' } } };
  await operator.client.create(Database, { metadata: { namespace: operator.namespace, name: 'shop' }, spec });
  await operator.markReady();
  const versions = async () =>
    (await operator.client.list(StatefulSet)).items.map(({ metadata }) => metadata.resourceVersion);
  const before = await versions();
  await operator.restart();
  expect(await versions()).toEqual(before);
});

it('removes the backup and the Jobs that are no longer asked for', async () => {
  const { names, edit, markReady } = await setUp({ backup, databases: ['orders', 'users'] });
  await markReady();
  expect(await names(CronJob)).toEqual(['CronJob shop']);
  await edit({ backup: null, databases: ['users'] });
  expect(await names(CronJob, Job)).toEqual(['Job shop-create-users']);
});

it("waits for a user's own Secret, leaves it alone, and makes its Jobs again for it", async () => {
  const { client, namespace, settled, edit, remove, verdict, markReady, names } = await setUp({
    databases: ['a'],
    deletionPolicy: 'Delete',
  });
  await markReady();
  await edit({ passwordSecret: 'mine' });
  expect(await verdict()).toBe('Stalled Secret mine needs a password');
  await client.create(Secret, { metadata: { namespace, name: 'mine' }, stringData: { password: 'x' } });
  await settled().then(() => markReady());
  const job = await client.get(Job, { namespace, name: 'shop-create-a' });
  expect([await verdict(), job.spec.template.spec.containers[0].env.at(-1).valueFrom.secretKeyRef.name]).toEqual([
    'Ready',
    'mine',
  ]);
  await remove();
  expect(await names(Secret)).toEqual(['Secret mine']);
});

it('keeps the data and its password by default, for a Database of the same name', async () => {
  const { read, names, remove, create } = await setUp();
  const { data } = await read(Secret);
  expect((await read(StatefulSet)).spec.persistentVolumeClaimRetentionPolicy.whenDeleted).toBe('Retain');
  await remove();
  expect(await names(Secret, ConfigMap, Service, StatefulSet)).toEqual(['Secret shop']);
  await create();
  expect([(await read(Secret)).data, await names(StatefulSet)]).toEqual([data, ['StatefulSet shop']]);
});

it('deletes everything once the policy has been changed to Delete', async () => {
  const { read, names, edit, remove } = await setUp({ backup });
  await edit({ deletionPolicy: 'Delete' });
  expect((await read(StatefulSet)).spec.persistentVolumeClaimRetentionPolicy.whenDeleted).toBe('Delete');
  await remove();
  expect(await names(Secret, ConfigMap, Service, StatefulSet, PodDisruptionBudget, CronJob)).toEqual([]);
});

it('changes nothing while paused', async () => {
  const { client, key, read, edit } = await setUp();
  await edit({ paused: true, replicas: 3 });
  await client.delete(ConfigMap, key).then(() => edit({}));
  expect([(await read(StatefulSet)).spec.replicas, await read(ConfigMap)]).toEqual([1, undefined]);
  await edit({ paused: false });
  expect([(await read(StatefulSet)).spec.replicas, (await read(ConfigMap)).kind]).toEqual([3, 'ConfigMap']);
});

it('follows kubectl scale, tells an autoscaler of its pods, and shows its age', async () => {
  const { plane, client, key, markReady } = await setUp();
  await plane.kubectl(['scale', '-n', 'test', 'database/shop', '--replicas=3']);
  await markReady();
  const { status } = await client.get(Database, key, { subresource: 'scale' });
  expect(status).toEqual({ replicas: 3, selector: 'db.example.com/server=shop' });
  expect(await plane.kubectl(['get', '-n', 'test', 'databases'])).toMatch(/^NAME +READY +AGE\nshop +True/);
});

it.for([
  [{ version: '16' }, 'the version cannot change'],
  [{ storage: '2Gi' }, 'resize the claims'],
  [{ databases: ['a; drop'] }, 'should match'],
  [{ resources: { limits: { memory: '1 GB' } } }, 'should match'],
  [{ parameters: { 'a = 1\nb': '2' } }, 'names of parameters'],
])('refuses %j', async ([spec, message]) => {
  const { edit } = await setUp();
  await expect(edit(spec)).rejects.toThrow(message);
});

it('adds a ServiceMonitor when Prometheus is installed', async () => {
  const { plane, names, verdict, markReady } = await setUp();
  await markReady();
  await plane.installCrds(customResourceDefinition(ServiceMonitor));
  await expect.poll(() => names(ServiceMonitor)).toEqual(['ServiceMonitor shop']);
  await markReady();
  expect(await verdict()).toBe('Ready');
});

it('shards with one option, and still hears of its children after a restart', async () => {
  const { client, key, read, verdict, markReady, restart, settled } = await setUp({}, { sharding: { shards: 8 } });
  await markReady();
  expect(await verdict()).toBe('Ready');
  await restart();
  await client.delete(Service, key).then(() => settled());
  expect((await read(Service)).metadata.labels).toHaveProperty(['keelson.dev/slot']);
});
