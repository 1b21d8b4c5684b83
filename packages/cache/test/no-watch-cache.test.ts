// Without its watch cache, the API server streams lists on any etcd, and a compaction expires versions at once.
import { describe, it } from 'vitest';
import { ConfigMap } from '@keelson/client';
import { contents, names, plane, record, setUp, useControlPlane } from './setup.js';

useControlPlane({ apiServerFlags: ['--watch-cache=false'] });

const streams = (proxy) => proxy.requests.filter(({ path }) => path.includes('sendInitialEvents'));

it('syncs by a streaming list, also with metadata only and with no objects', async (test) => {
  const { expect } = test;
  const { cache, inform, lists, proxy, put } = await setUp(test);
  await Promise.all([put('a'), put('b')]);
  const informers = [inform(), inform({ metadataOnly: true }), inform({ labelSelector: 'none' })];
  await cache.start();
  expect(informers.map((each) => names(each.list()).join(''))).toEqual(['ab', 'ab', '']);
  await put('c');
  await expect.poll(() => informers.map((each) => each.list().length)).toEqual([3, 3, 0]);
  expect([streams(proxy).length, lists()]).toEqual([3, []]);
});

it('lists once more when its version has expired, and takes nothing from a stream that is cut short', async (test) => {
  const { expect } = test;
  const { cache, inform, proxy, put, remove } = await setUp(test, { watchDurationMs: 600_000 });
  for (const name of 'abc') await put(name);
  const informer = inform();
  const events = record(informer);
  await cache.start();
  proxy.blackHole({ watch: true }).clear();
  await remove('a');
  await put('b', '2');
  await plane.compactEtcd();
  const cut = proxy.reset({ path: 'sendInitialEvents', times: 1 }, { afterBytes: 700 });
  proxy.resetConnections();
  await expect.poll(() => events.slice(3)).toEqual(['deleted a', 'updated b']);
  expect([cut.hits, streams(proxy).length, contents(informer.list())]).toEqual([1, 3, { b: '2', c: '1' }]);
});

it('starts over when a continue token expires', async (test) => {
  const { expect } = test;
  const { cache, client, inform, lists, namespace, proxy, put, remove } = await setUp(test, { pageSize: 1 });
  for (const name of 'abc') await put(name);
  proxy.inject({ path: 'sendInitialEvents' }, { status: 422 });
  const held = proxy.holdRequest({ path: 'continue=' });
  const informer = inform();
  const both = Promise.all([client.list(ConfigMap, { namespace, pageSize: 1 }), cache.start()]);
  await expect.poll(() => held.hits).toBe(2);
  await remove('a');
  await put('d');
  await plane.compactEtcd();
  held.release();
  const [{ items }] = await both;
  expect([items, informer.list()].map(names)).toEqual(Array(2).fill(['b', 'c', 'd']));
  expect(
    lists()
      .map(({ status }) => status)
      .sort(),
  ).toEqual([200, 200, 200, 200, 410, 410]);
});

describe('when the API server restarts on an older etcd', () => {
  it('is degraded meanwhile, and then goes back with it, dropping its own lost writes', async (test) => {
    const { expect } = test;
    const { cache, client, clock, draft, inform, key, openWatches, put, stateOf } = await setUp(test);
    await Promise.all([put('changed'), put('deleted')]);
    const snapshot = await plane.snapshotEtcd();
    const informer = inform();
    await cache.start();
    for (let value = 2; value < 60; value++) await put('changed', `${value}`);
    await client.create(ConfigMap, draft('lost'));
    await client.delete(ConfigMap, key('deleted'));

    await plane.stopApiServer();
    await expect.poll(() => stateOf(informer)).toMatchObject({ state: 'degraded', reason: 'Unreachable' });
    expect(names(informer.list())).toEqual(['changed', 'lost']);
    await plane.restoreEtcd(snapshot);
    await plane.startApiServer();
    clock.skip(10_000);
    await expect.poll(() => contents(informer.list())).toEqual({ changed: '1', deleted: '1' });
    await put('new');
    await client.apply(ConfigMap, draft('changed', 'again'));
    expect(informer.get(key('changed')).data.value).toBe('again');
    await expect
      .poll(() => [informer.list().length, openWatches().length, stateOf(informer).state])
      .toEqual([3, 1, 'running']);
  });
});
