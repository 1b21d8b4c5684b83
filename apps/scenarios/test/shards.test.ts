import { ConfigMap, createLogger, createManager, defineResource, Lease, Secret } from '@keelson/manager';
import { createClient } from '@keelson/client';
import { whenAborted } from '@keelson/lifecycle';
import { defer } from '@keelson/lifecycle/internal';
import { generateManifests } from '@keelson/manifests';
import { startControlPlane, startFaultProxy } from '@keelson/testing';
import { afterAll, beforeAll, describe, it } from 'vitest';

const Task = defineResource({ group: 'example.com', version: 'v1', kind: 'Task', plural: 'tasks' });
const TIMINGS = { leaseDurationMs: 60_000, renewDeadlineMs: 40_000, retryPeriodMs: 200 };
const names = (length) => Array.from({ length }, (_, index) => `t${index}`);

let plane, admin;
beforeAll(async () => {
  const [crd] = generateManifests(createManager({ name: 'a' }).declarations(), {
    image: 'a',
    crds: [Task],
    namespace: 'default',
  }).objects;
  plane = await startControlPlane({ crds: [crd] });
  admin = createClient({ kubeconfig: plane.kubeconfig });
});
afterAll(() => (admin?.close(), plane?.stop()));

/** Replicas of one operator, each behind a proxy, with the generated rights and fence. */
async function setUp({ expect, onTestFinished }, declare = () => ({}), installed = {}) {
  const namespace = await plane.createNamespace();
  const [passes, running, overlaps] = [[], new Set(), []];
  function create(identity, settings) {
    const common = {
      name: namespace,
      namespaces: 'own',
      sharding: { shards: 8 },
      logger: createLogger({ level: 'silent' }),
    };
    const manager = createManager({
      ...common,
      ...settings,
      leaderElection: { identity, ...TIMINGS, ...settings?.leaderElection },
    });
    const tasks = manager.cache.informer(Task, { runOn: 'shard' });
    const { reconcile, ...options } = declare(manager, identity, tasks);
    manager.controller(Task, {
      ...{ runOn: 'shard', owns: [ConfigMap, Secret], concurrency: 2, ...options },
      async reconcile(task, tools) {
        const { name } = task.metadata;
        if (running.has(name)) overlaps.push(name);
        running.add(name);
        passes.push({ name, identity, term: tools.term });
        await Promise.resolve((reconcile ?? (() => tools.apply(ConfigMap, { data: task.spec })))(task, tools)).finally(
          () => running.delete(name),
        );
      },
    });
    return Object.assign(manager, { tasks });
  }
  const install = (settings?) =>
    plane.apply(
      ...generateManifests(create('x', settings).declarations(), { image: 'a', namespace, createNamespace: false })
        .objects,
    );
  await install(installed);
  const { token } = (
    await plane.request('POST', `/api/v1/namespaces/${namespace}/serviceaccounts/${namespace}/token`, { spec: {} })
  ).status;

  async function start(identity, settings?) {
    const proxy = await startFaultProxy(plane, { user: { token }, namespace });
    const manager = create(identity, { kubeconfig: proxy.kubeconfig, onFailure: 'retry', ...settings });
    onTestFinished(
      () => (
        proxy.clear(),
        manager
          .stop()
          .catch(() => {})
          .finally(proxy.stop)
      ),
    );
    await manager.start();
    const component = (name) => manager.status.snapshot().components.find((each) => each.name === name);
    const shares = () =>
      Object.fromEntries(
        [...new Set(manager.status.snapshot().shards?.map(({ holder }) => holder))].map((holder) => [
          holder,
          manager.status.snapshot().shards.filter((shard) => shard.holder === holder).length,
        ]),
      );
    return Object.assign(manager, {
      proxy,
      component,
      untilShared: (expected) => expect.poll(shares).toEqual(expected),
    });
  }
  const put = (name, spec = {}) => admin.apply(Task, { metadata: { namespace, name }, spec });
  const children = async (resource = ConfigMap) => (await admin.list(resource, { namespace })).items;
  return { namespace, passes, overlaps, install, start, put, children, key: (name) => ({ namespace, name }) };
}

describe.concurrent('shards', () => {
  it('share the keys, store only their own objects, and move only what they must', async (context) => {
    const { expect } = context;
    const { start, put, passes, overlaps, children, namespace } = await setUp(context);
    await Promise.all(names(40).map((name) => put(name)));
    const a = await start('a');
    await expect.poll(children).toHaveLength(40);
    const before = a.status.snapshot().shards;
    const b = await start('b');
    await a.untilShared({ a: 4, b: 4 });
    expect(a.status.snapshot().shards.filter(({ holder }) => holder === 'a')).toEqual(before.slice(0, 4));
    const stored = (name) =>
      [a, b].reduce((sum, { component }) => sum + component(`informer:${name}`).details.objects, 0);
    await expect
      .poll(() => [stored('tasks.example.com'), stored('configmaps'), a.tasks.list().length + b.tasks.list().length])
      .toEqual([40, 40, 40]);

    const { name } = b.tasks.list()[0].metadata;
    expect(() => a.tasks.get({ namespace, name })).toThrow('a shard that this replica does not hold');
    expect(await a.status.explain('tasks', `${namespace}/${name}`)).toMatchObject({ state: 'standby', holder: 'b' });
    await expect
      .poll(() => b.status.explain('tasks', `${namespace}/${name}`))
      .toMatchObject({ state: 'idle', holder: 'b' });
    expect((await b.metrics.render()).match(/^keelson_shard_term\{/gm)).toHaveLength(4);
    await expect.poll(() => a.status.snapshot()).toMatchObject({ leader: true, fenced: true });
    const { term } = passes.find((pass) => pass.name === name);
    expect(() => a.tasks.forTerm(term)).toThrow('has ended');

    await a.stop();
    await b.untilShared({ b: 8 });
    await b.stop();
    expect([overlaps, (await admin.get(Lease, { namespace, name: namespace })).spec.holderIdentity]).toEqual([[], '']);
  });

  it('drain a shard for a joiner as soon as its passes have ended, and cut none of them off', async (context) => {
    const { expect } = context;
    const { promise: mayEnd, resolve: letEnd } = defer();
    const [cutOff, draining] = [[], []];
    const { start, put, passes } = await setUp(context, (manager) => {
      const run = ({ ready, signal, term }) => (ready(), whenAborted(signal).then(() => void draining.push(term)));
      manager.add({ name: 'witness', run }, { runOn: 'shard' });
      return { concurrency: 40, reconcile: (_, { signal }) => mayEnd.then(() => void cutOff.push(signal.aborted)) };
    });
    await Promise.all(names(40).map((name) => put(name)));
    // So long, that a shard which only moves at the end of its grace never does.
    const a = await start('a', { shutdownGraceMs: 3_600_000 });
    await expect.poll(() => passes.length).toBe(40);
    await start('b');
    await expect
      .poll(() => draining.length)
      .toBe(4)
      .finally(letEnd);
    await a.untilShared({ a: 4, b: 4 });
    expect(new Set(cutOff)).toEqual(new Set([false]));
  });

  it('move once, though the receiver has to repeat its lists', async (context) => {
    const { expect } = context;
    const { start, put, passes } = await setUp(context, (manager, _, tasks) => {
      manager.hooks.on('afterLeaderCacheSync', 'look', ({ term }) => void tasks.forTerm(term).list(), {
        runOn: 'shard',
      });
      manager.hooks.on('leadershipEnded', 'note', ({ term }) => void ended.push(term), { runOn: 'shard' });
      return {};
    });
    const ended = [];
    await put('first');
    const sharding = { shards: 1 };
    const a = await start('a', { sharding });
    await expect.poll(() => passes).not.toEqual([]);
    const b = await start('b', { sharding });
    const failure = b.proxy.inject(({ path, watch }) => !watch && /\/tasks(\?|$)/.test(path) && failure.hits < 2, {
      status: 500,
    });

    await a.stop();
    await expect.poll(() => passes.at(-1).identity).toBe('b');
    expect([failure.hits, ended.length]).toEqual([2, 1]);
  });

  it("show checkpoint 4 every write of the last holder, on a cache that lags, and end each shard's runnable", async (context) => {
    const { expect } = context;
    const [seen, alive] = [new Map(), new Set()];
    const { start, put } = await setUp(context, (manager, identity, tasks) => {
      manager.shardBy(Task, { id: 'queue', key: ({ spec }) => spec.queue });
      const look = ({ term }) =>
        tasks
          .forTerm(term)
          .list()
          .forEach(({ metadata, status }) => seen.set(`${identity} ${metadata.name}`, status?.by));
      manager.hooks.on('afterLeaderCacheSync', 'look', look, { runOn: 'shard' });
      async function run({ term, ready, signal }) {
        alive.add(term);
        ready();
        await new Promise((resolve) => signal.addEventListener('abort', resolve)).then(() => alive.delete(term));
      }
      manager.add({ name: 'ticker', run }, { runOn: 'shard' });
      return { reconcile: ({ status: stored }, { status }) => status.set({ by: stored?.by ?? identity }) };
    });
    const a = await start('a', { sharding: { shards: 1 } });
    await a.untilShared({ a: 1 });
    const b = await start('b', { sharding: { shards: 1 } });
    b.proxy.holdReply({ watch: true, path: '/tasks' });
    await put('first', { queue: 'q' });
    await expect.poll(() => a.tasks.list()[0]?.status).toEqual({ by: 'a' });
    const stopped = a.stop();
    await expect.poll(() => b.status.snapshot().shards[0].holder).toBe('b');
    b.proxy.clear();
    await expect.poll(() => seen.get('b first')).toBe('a');
    await stopped;
    await expect.poll(() => [...alive].map(({ shard }) => shard)).toEqual([{ index: 0, count: 1 }]);
  });

  it('are turned on, resized and turned off by rolling updates, and label children that were made before', async (context) => {
    const { expect } = context;
    const { start, put, passes, overlaps, children } = await setUp(context, () => ({
      async reconcile({ spec }, { apply }) {
        await apply(Secret, { stringData: { word: crypto.randomUUID() } }, { once: true });
        await apply(ConfigMap, { data: spec });
      },
    }));
    let [old, secrets] = [[], undefined];
    for (const [round, shards] of [0, 4, 7, 0].entries()) {
      const fresh = [];
      for (const index of [0, 1]) {
        fresh.push(await start(`${round}${index}`, { sharding: shards ? { shards } : undefined }));
        if (round === 2 && index === 0)
          await expect.poll(() => fresh[0].component('shards').reason).toBe('ShardCountsDiffer');
        await Promise.all([old[index]?.stop(), ...names(12).map((name) => put(name, { at: `${round}${index}` }))]);
      }
      old = fresh;
      await expect
        .poll(async () => (await children()).map(({ data, metadata }) => [data.at, Boolean(metadata.labels)]))
        .toEqual(names(12).map(() => [`${round}1`, shards > 0]));
      if (shards) await expect.poll(() => fresh[0].status.snapshot().shards.length).toBe(shards);
      if (shards)
        await expect.poll(async () => (await children(Secret)).every(({ metadata }) => metadata.labels)).toBe(true);
      expect((await children(Secret)).map(({ data }) => data)).toEqual(
        (secrets ??= (await children(Secret)).map(({ data }) => data)),
      );
    }
    const terms = names(12).map((name) => passes.filter((pass) => pass.name === name).map(({ term }) => term.number));
    expect([overlaps, terms]).toEqual([[], terms.map((each) => each.toSorted((x, y) => x - y))]);
  });

  it('take up a fence whose rights come late, and keep looking at it', async (context) => {
    const { expect } = context;
    const { start, install } = await setUp(context, undefined, { leaderElection: { fence: false } });
    const a = await start('a', { sharding: { shards: 1 } });
    await expect.poll(() => a.status.snapshot().fenced).toBe(false);
    await install();
    await expect.poll(() => a.status.snapshot().fenced).toBe(true);
    const looks = () => a.proxy.requests.filter(({ path, status }) => path.includes('dryRun') && status === 403).length;
    const before = looks();
    await expect.poll(looks).toBeGreaterThan(before + 2);
  });

  it("refuse a former holder's late write, and go on with the others'", async (context) => {
    const { expect } = context;
    const { start, put, children } = await setUp(context);
    const quick = { leaderElection: { leaseDurationMs: 3_000, renewDeadlineMs: 2_500 }, sharding: { shards: 1 } };
    const a = await start('a', quick);
    await expect.poll(() => a.status.snapshot().fenced).toBe(true);
    const held = a.proxy.holdRequest({ method: 'PATCH', path: '/configmaps', times: 1 });
    await put('late');
    const write = await held.hit;
    a.proxy.blackHole((request) => request !== write);
    await start('b', { sharding: { shards: 1 } });
    await expect.poll(children).toHaveLength(1);
    await admin.delete(Task, (await put('late')).metadata);
    await admin.delete(ConfigMap, (await children())[0].metadata);
    held.release();
    await expect.poll(() => write.status).toBe(403);
  });

  it('say so when keys differ or cannot be had, when rights lack, and when a shard has no holder', async (context) => {
    const { expect } = context;
    const { start, put, install, passes } = await setUp(context, (manager, identity) => {
      manager.shardBy(Task, { id: identity === 'other' ? 'new' : 'old', key: ({ spec }) => spec.queue.toUpperCase() });
      return {};
    });
    await install({ sharding: undefined });
    const a = await start('a', { sharding: { shards: 8, maxPerReplica: 6 } });
    await expect.poll(() => a.component('leader-election').message).toMatch(/may not patch leases/);
    await install();
    await expect.poll(() => a.component('shards')).toMatchObject({ state: 'degraded', reason: 'ShardsUnheld' });
    const [b, other] = [await start('b'), await start('other')];
    await expect.poll(() => other.component('shards').reason).toBe('ShardKeysDiffer');
    await other.untilShared({ a: 4, b: 4 });
    await put('keyless');
    const failing = () =>
      [a, b].flatMap(({ component }) => component('tasks').details.failing.map(({ message }) => message));
    await expect.poll(failing).toEqual([expect.stringContaining('its shard key threw')]);
    await put('keyless', { queue: 'q' });
    await expect.poll(() => passes.map(({ name }) => name)).toContain('keyless');
  });

  it('lose one shard, and no other, to a pass that is stuck', async (context) => {
    const { expect } = context;
    let unstick;
    const stuck = new Promise((resolve) => (unstick = resolve));
    const { start, put, passes } = await setUp(context, (manager, identity) => {
      manager.shardBy(Task, { id: 'queue', key: ({ spec }) => spec.queue });
      return { reconcile: ({ spec }) => identity === 'a' && spec.stuck && stuck };
    });
    const a = await start('a', { shutdownGraceMs: 500 });
    await Promise.all(names(30).map((name) => put(name, { queue: name })));
    await expect.poll(() => passes).toHaveLength(30);
    const { name } = passes.find(({ term }) => term.shard.index === 7);
    await put(name, { queue: name, stuck: true });
    await expect.poll(() => passes).toHaveLength(31);
    await start('b');
    await a.untilShared({ a: 5, b: 3 });
    await expect.poll(() => passes[30].term.signal.aborted).toBe(true);
    unstick();
    await a.untilShared({ a: 4, b: 4 });
  });

  it.for([
    [{ sharding: { shards: 0 } }, 'shards must be a whole number from 1 to 1,024'],
    [{ sharding: { shards: 2_000 } }, 'from 1 to 1,024'],
    [{ sharding: { shard: 4 } }, 'shard'],
    [{ sharding: { shards: 4 }, leaderElection: false }, 'needs leaderElection'],
  ])('refuse %j', ([options, message], { expect }) => {
    expect(() => createManager({ name: 'a', ...options })).toThrow(message);
  });
});
