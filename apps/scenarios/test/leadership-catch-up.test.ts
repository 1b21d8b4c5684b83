import { ConfigMap } from '@keelson/manager';
import { leadershipTests } from './leadership-replicas.js';

const { test } = leadershipTests();
const namesOf = (informer) =>
  informer
    .list()
    .map(({ metadata }) => metadata.name)
    .sort();

/** A replica with an informer of ConfigMaps, which notes what checkpoint 4 finds there. */
async function observer({ replica, namespace, expect }, identity, { informer: given, looks = true, ...options } = {}) {
  const self = await replica(identity, options);
  const informer = self.manager.cache.informer(ConfigMap, { namespaces: [namespace], ...given });
  const found = [];
  const watched = new Set();
  informer.subscribe(({ type, object }) => watched[type === 'deleted' ? 'delete' : 'add'](object.metadata.name));
  if (looks) self.manager.hooks.on('afterLeaderCacheSync', 'look', () => void found.push(namesOf(informer)));
  const isList = ({ method, path, watch }) =>
    method === 'GET' && path.includes('/configmaps') && (!watch || path.includes('sendInitialEvents'));
  return {
    ...self,
    informer,
    isList,
    lists: () => self.proxy.requests.filter(isList),
    /** Silences the watch that is open now. */
    goDeaf: () => self.proxy.blackHole({ watch: true, path: '/configmaps', times: 1 }),
    hasWatched: (...names) => expect.poll(() => [...watched].sort()).toEqual(names),
    async finds(...names) {
      await expect.poll(() => found.length).toBeGreaterThan(0);
      expect(found.at(-1)).toEqual(names);
    },
  };
}

async function leaderAndStandby(scene) {
  const [a, b] = [await observer(scene, 'a'), await observer(scene, 'b')];
  await a.lead();
  await b.follow('a');
  return { a, b, client: a.terms[0].client };
}

test('after a crash, checkpoint 4 sees what the watch never delivered', async (scene) => {
  const { a, b, client } = await leaderAndStandby(scene);
  b.goDeaf();
  await scene.create(client, 'unseen');
  a.proxy.reset({});
  // So that the test need not wait out the long Lease.
  await scene.writeLease({ holderIdentity: 'a', leaseDurationSeconds: 1 });
  await b.finds('unseen');
});

test('after a release, the hint spares the list', async (scene) => {
  const { a, b, client } = await leaderAndStandby(scene);
  for (const name of ['kept', 'gone']) await scene.create(client, name);
  await b.hasWatched('gone', 'kept');
  await client.delete(ConfigMap, { namespace: scene.namespace, name: 'gone' });
  await Promise.all([a.hasWatched('kept'), b.hasWatched('kept')]);
  const before = b.lists().length;
  await a.manager.stop();
  await b.finds('kept');
  scene.expect(b.lists()).toHaveLength(before);
});

test("the hint spares the list for a quiet resource too, though the standby's version is lower", async (scene) => {
  const { plane, create, expect } = scene;
  const [a, b] = [await observer(scene, 'a'), await observer(scene, 'b')];
  await create(a.manager.client, 'quiet');
  const campaign = b.proxy.holdRequest({ path: '/leases' });
  await b.manager.start();
  await plane.createNamespace();
  await a.lead();
  await a.manager.stop();
  const { term, hint } = JSON.parse((await scene.lease()).metadata.annotations['keelson.dev/handover']);
  const mark = { version: expect.any(String), newest: expect.any(String), count: 1 };
  expect({ term, hint }).toEqual({ term: 0, hint: { [`configmaps|${scene.namespace}||`]: mark } });
  const before = b.lists().length;
  campaign.release();
  await b.finds('quiet');
  expect(b.lists()).toHaveLength(before);
});

test('checkpoint 4 sees every write, though watches come 2 s late', async (scene) => {
  const { a, b, client } = await leaderAndStandby(scene);
  b.proxy.delay({ watch: true, path: '/configmaps' }, 2_000);
  const names = Array.from({ length: 10 }, (_, at) => `write-${at}`);
  await Promise.all(names.map((name) => scene.create(client, name)));
  await a.manager.stop();
  await b.finds(...names);
});

for (const [what, added] of [
  ['a delete', []],
  ['a delete and a create, which keep the count', ['new']],
]) {
  test(`checkpoint 4 sees ${what}`, async (scene) => {
    const { a, b, client } = await leaderAndStandby(scene);
    for (const name of ['gone', 'kept']) await scene.create(client, name);
    await b.hasWatched('gone', 'kept');
    b.goDeaf();
    await client.delete(ConfigMap, { namespace: scene.namespace, name: 'gone' });
    for (const name of added) await scene.create(client, name);
    await a.hasWatched('kept', ...added);
    await a.manager.stop();
    await b.finds('kept', ...added);
  });
}

test('a hint covers what its leader inherited', async (scene) => {
  const { a, b, client } = await leaderAndStandby(scene);
  const c = await observer(scene, 'c');
  const campaign = c.proxy.holdRequest({ path: '/leases' });
  await c.manager.start();
  c.goDeaf();
  await scene.create(client, 'inherited');
  await a.manager.stop();
  await b.finds('inherited');
  await b.manager.stop();
  scene.expect((await scene.lease()).metadata.annotations).toHaveProperty(['keelson.dev/handover']);
  campaign.release();
  await c.finds('inherited');
});

test('after a write with no answer, the successor lists', async (scene) => {
  const { a, b, client } = await leaderAndStandby(scene);
  a.proxy.dropReply({ method: 'POST', path: '/configmaps' });
  await scene.expect(scene.create(client, 'doubtful')).rejects.toThrow('lost the connection');
  await Promise.all([a.hasWatched('doubtful'), b.hasWatched('doubtful')]);
  const before = b.lists().length;
  await a.manager.stop();
  await b.finds('doubtful');
  scene.expect(b.lists()[before].headers.accept).toContain('PartialObjectMetadataList');
});

test('leaves no hint after a write with no answer at checkpoint 3', async (scene) => {
  const a = await observer(scene, 'a');
  a.proxy.reset({ method: 'POST', path: '/configmaps' });
  a.manager.hooks.on('beforeLeaderCacheSync', 'try', ({ client }) => scene.create(client, 'doubtful').catch(() => {}));
  await a.lead();
  await a.manager.stop();
  scene.expect((await scene.lease()).metadata.annotations).toBeUndefined();
});

test('leaves no hint from a term that never caught up', async (scene) => {
  const { a, b } = await leaderAndStandby(scene);
  const list = b.proxy.holdRequest(b.isList);
  await scene.writeLease({ holderIdentity: '' });
  await a.manager.stop();
  await list.hit;
  await b.manager.stop();
  scene.expect((await scene.lease()).metadata.annotations).toBeUndefined();
  scene.expect(scene.journal.filter((line) => /^b\d+ caught up/.test(line))).toEqual([]);
});

test('a controller that starts late waits for a catch-up that checkpoint 4 did not wait for', async (scene) => {
  const { replica, namespace, create, journal, expect } = scene;
  const [a, b] = [await replica('a'), await observer(scene, 'b', { informer: { onFailure: 'retry' }, looks: false })];
  await a.lead();
  await create(a.terms[0].client, 'seen');
  await b.follow('a');
  b.goDeaf();
  await create(a.terms[0].client, 'unseen');
  const outage = b.proxy.inject(b.isList, { status: 500 });
  await a.manager.stop();
  await expect.poll(() => journal).toContain('b1 works');

  const passes = [];
  const reconcile = () => void passes.push(namesOf(b.informer));
  b.manager.controller(ConfigMap, { namespaces: [namespace], onFailure: 'retry', reconcile });
  const { hits } = outage;
  await expect.poll(() => outage.hits).toBeGreaterThan(hits + 1);
  expect(passes).toEqual([]);
  outage.clear();
  await expect.poll(() => passes[0]).toEqual(['seen', 'unseen']);
});

test("a leader-only informer starts from a list that holds the last leader's writes", async (scene) => {
  const [a, b] = [await scene.replica('a'), await observer(scene, 'b', { informer: { runOn: 'leader' } })];
  await a.lead();
  await b.follow('a');
  await scene.create(a.terms[0].client, 'earlier');
  scene.expect(b.lists()).toEqual([]);
  await a.manager.stop();
  await b.finds('earlier');
});

test("with no election, a consistent list brings in the previous run's writes", async (scene) => {
  const [a, b] = [await observer(scene, 'a', { election: false }), await observer(scene, 'b', { election: false })];
  await a.lead();
  await scene.create(a.terms[0].client, 'earlier');
  await a.manager.stop();
  await b.lead();
  await b.finds('earlier');
  scene.expect(b.lists().filter(({ path }) => path.includes('resourceVersion='))).toEqual([]);
  scene.expect(b.proxy.requests.filter(({ path }) => path.includes('/leases'))).toEqual([]);
});

test('with no election, a second term sees a write of the first that had no answer', async (scene) => {
  const a = await observer(scene, 'a', { election: false });
  a.proxy.dropReply({ method: 'POST', path: '/configmaps' });
  a.manager.hooks.on('beforeLeaderCacheSync', 'write', async ({ client, term }) => {
    if (term.number > 0) return;
    a.goDeaf();
    await scene.create(client, 'doubtful');
  });
  await a.lead(1);
  await a.finds('doubtful');
});
