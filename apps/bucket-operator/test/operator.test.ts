import { readFile } from 'node:fs/promises';
import { startOperator } from '@keelson/harness';
import { createLogger, Namespace, Secret } from '@keelson/manager';
import { expect, it, onTestFinished } from 'vitest';
import { Bucket } from '../src/operator.js';
import { against } from './module.js';
import { startService } from './service.js';

async function setUp(more?) {
  const service = await startService();
  const operator = await startOperator(against(service, more), {
    settings: { logger: createLogger({ level: 'silent' }) },
  });
  onTestFinished(() => operator.stop().finally(service[Symbol.asyncDispose]));
  const { client, namespace } = operator;
  const key = (name = 'a') => ({ namespace, name });
  const login = (name = 'login', metadata = {}) =>
    client.apply(Secret, { metadata: { ...key(name), ...metadata }, stringData: { key: service.rotate(name) } });
  await login();
  return {
    ...{ service, operator, client, key, login, settled: operator.settled },
    create: (name = 'a', metadata = {}, credentials = 'login') =>
      client.create(Bucket, { metadata: { ...key(name), ...metadata }, spec: { credentials } }),
    idOf: async (name = 'a') => (await client.get(Bucket, key(name))).status.createdOnce?.bucket.id,
    ids: () => service.buckets().map(({ id }) => id),
  };
}

it('makes a bucket, keeps it in step, replaces one that is gone, and removes it', async () => {
  const { service, client, key, create, idOf, ids, login, settled } = await setUp({ resyncMs: 1_500 });
  await create().then(() => settled());
  const first = await idOf();
  expect(ids()).toEqual([first]);
  await login();
  await client.patch(Bucket, key(), { spec: { versioning: true } });
  await expect.poll(() => service.buckets()[0].versioning).toBe(true);
  service.buckets()[0].versioning = false;
  await expect.poll(() => service.buckets()[0].versioning).toBe(true);
  service.reset();
  await expect.poll(async () => [await idOf(), ids()]).toSatisfy(([id, all]) => id !== first && `${all}` === id);
  await client.delete(Bucket, key());
  await expect.poll(() => client.find(Bucket, key())).toBeUndefined();
  expect(ids()).toEqual([]);
  await expect.poll(async () => (await client.get(Secret, key('login'))).metadata.finalizers).toBeUndefined();
});

it('makes one bucket when the reply is lost and the list lags', async () => {
  const { service, create, idOf, ids } = await setUp({ settleMs: 60_000 });
  service.beforeReply = ({ method }) => method === 'POST' && 'drop';
  await create();
  await expect.poll(idOf).toBeDefined();
  expect(ids()).toEqual([await idOf()]);
});

it('finds its bucket after a restore, and gives a copy or a forgery a bucket of its own', async () => {
  const { operator, client, key, create, idOf, ids, settled } = await setUp();
  await create().then(() => settled());
  const [id, { annotations }] = [await idOf(), (await client.get(Bucket, key())).metadata];
  await operator.restart(async () => {
    await client.patch(Bucket, key(), { metadata: { finalizers: null } });
    await client.delete(Bucket, key());
    await Promise.all([create('a', { annotations }), create('copy', { annotations }), create('forger')]);
  });
  await settled();
  const { metadata, status } = await client.get(Bucket, key('forger'));
  const forged = { 'created.keelson.dev/bucket': JSON.stringify({ ...status.createdOnce.bucket, id }) };
  await client.patch(Bucket, metadata, { metadata: { annotations: forged } }).then(() => settled());
  const all = await Promise.all(['a', 'copy', 'forger'].map(idOf));
  expect([all[0], all.toSorted()]).toEqual([id, ids().sort()]);
  await Promise.all(['copy', 'forger'].map((name) => client.delete(Bucket, key(name))));
  await expect.poll(ids).toEqual([id]);
});

it('cleans up when the namespace is deleted, credentials and all', async () => {
  const { client, create, login, ids, settled } = await setUp();
  const [namespace, key] = ['tenant', { name: 'tenant' }];
  await client.create(Namespace, { metadata: key });
  await login('other', { namespace });
  await Promise.all(['a', 'b'].map((name) => create(name, { namespace }, 'other'))).then(() => settled());
  expect(ids()).toHaveLength(2);
  await client.delete(Namespace, key);
  await expect.poll(() => client.find(Namespace, key), { timeout: 60_000 }).toBeUndefined();
  expect(ids()).toEqual([]);
});

it('lets go a Bucket that never had credentials', async () => {
  const { client, key, create } = await setUp();
  await create('a', {}, 'absent');
  await expect.poll(async () => (await client.get(Bucket, key())).status.observedGeneration).toBe(1);
  await client.delete(Bucket, key());
  await expect.poll(() => client.find(Bucket, key())).toBeUndefined();
});

it('sends a paused account nothing beyond what was in flight, and serves the others', async () => {
  const { service, client, key, create, login, ids, settled } = await setUp();
  const names = Array.from({ length: 40 }, (_, index) => `b${index}`);
  await Promise.all([login('other'), ...names.map((name) => create(name))]).then(() => settled());
  service.pause('login', 4_000);
  for (const name of names) await client.patch(Bucket, key(name), { spec: { versioning: true } });
  await create('free', {}, 'other');
  await expect.poll(ids).toHaveLength(41);
  await expect.poll(() => service.buckets().filter(({ versioning }) => versioning)).toHaveLength(40);
  expect(service.requests.filter(({ status }) => status === 429).length).toSatisfy((count) => count >= 1 && count <= 8);
});

it('takes 50 lines or fewer, which the guide shows', async () => {
  const read = (path) => readFile(new URL(path, import.meta.url), 'utf8');
  const source = await read('../src/operator.ts');
  expect(source.trimEnd().split('\n').length).toBeLessThanOrEqual(50);
  expect(await read('../../../docs/outside.md')).toContain(source.slice(source.indexOf('export const Bucket')));
});
