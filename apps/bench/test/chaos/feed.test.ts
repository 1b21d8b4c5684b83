import { startControlPlane } from '@keelson/testing';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { Feed } from '../../src/chaos/feed.js';
import { NAMESPACE, PATHS } from '../../src/chaos/objects.js';

let plane;
let beforeCompaction;
let afterCompaction;

const now = async () => Number((await plane.request('GET', PATHS.configMap)).metadata.resourceVersion);
const create = (name, address) => plane.request('POST', PATHS.configMap, { metadata: { name }, data: { address } });
const remove = (name) => plane.request('DELETE', `${PATHS.configMap}/${name}`);

function follow(revision) {
  const seen = [];
  const feed = new Feed(plane, 'configMap', revision, ({ deleted, object }) => {
    seen.push(`${object.metadata.name} ${deleted ? 'deleted' : object.data.address}`);
  });
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  return { feed, seen, signal: stop.signal, following: feed.follow(stop.signal) };
}

beforeAll(async () => {
  plane = await startControlPlane();
  await plane.request('POST', '/api/v1/namespaces', { metadata: { name: NAMESPACE } });
  beforeCompaction = await now();
  await create('forgotten', '0');
  await remove('forgotten');
  await plane.compactEtcd();
  afterCompaction = await now();
  await create('brief', '1');
  await plane.request('PATCH', `${PATHS.configMap}/brief`, { data: { address: '2' } });
  await remove('brief');
  await create('lasting', '3');
  await plane.restartApiServer();
});
afterAll(() => plane?.stop());

it('reads back every write that a restarted server has forgotten, and then watches on', async () => {
  const { feed, seen, signal } = follow(afterCompaction);
  await expect.poll(() => seen).toEqual(['brief 1', 'brief 2', 'brief deleted', 'lasting 3']);
  expect(feed.recovered).toBe(4);
  await create('later', '4');
  await expect.poll(() => seen.slice(4)).toEqual(['later 4']);
  await feed.audit(signal);
});

it('fails when etcd has forgotten them too', async () => {
  await expect(follow(beforeCompaction).following).rejects.toThrow(/has a gap.*410/);
});

it('fails when the writes that it saw do not add up to what the server has', async () => {
  const lateStarter = new Feed(plane, 'configMap', await now(), () => {});
  await expect(lateStarter.audit(new AbortController().signal)).rejects.toThrow('a write to lasting was missed');
});
