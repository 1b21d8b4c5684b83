// What the cache and the client promise to a running operator.
import { ConfigMap, createManager, defineResource, Lease, requeueAfter, Secret } from '@keelson/manager';
import { customResourceDefinition } from '@keelson/manifests';
import { freePort, startControlPlane, startFaultProxy } from '@keelson/testing';
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, it } from 'vitest';

const Chore = defineResource({ group: 'example.com', version: 'v1', kind: 'Chore', plural: 'chores' });
const ignore = () => {};
const logger = { debug: ignore, info: ignore, warn: ignore, error: ignore, child: () => logger };
/** Long enough to sit out a restart of the API server. */
const PATIENT_LEASE = { leaseDurationMs: 120_000, renewDeadlineMs: 100_000, retryPeriodMs: 500 };

let plane;
beforeAll(async () => {
  plane = await startControlPlane({ crds: [customResourceDefinition(Chore)] });
});
afterAll(() => plane?.stop());

async function setUp({ onTestFinished }, optionsFor = () => ({})) {
  const [namespace, proxy] = await Promise.all([plane.createNamespace(), startFaultProxy(plane)]);
  const manager = createManager({ name: 'chores', kubeconfig: proxy.kubeconfig, logger, ...optionsFor(namespace) });
  onTestFinished(() => manager.stop().finally(() => proxy.stop()));
  const chores = `/apis/example.com/v1/namespaces/${namespace}/chores`;
  const create = (name, spec = {}) =>
    plane.request('POST', chores, { apiVersion: Chore.apiVersion, kind: Chore.kind, metadata: { name }, spec });
  return { namespace, namespaces: [namespace], proxy, manager, chores, create };
}

function writeFile(name, text) {
  const path = `${plane.directory}/${name}`;
  writeFileSync(`${path}.new`, text);
  renameSync(`${path}.new`, path);
  return path;
}

function writeKubeconfig(name, user) {
  const config = {
    'current-context': name,
    clusters: [{ name, cluster: { server: plane.url, 'certificate-authority': plane.caFile } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    users: [{ name, user }],
  };
  return writeFile(`${name}.json`, JSON.stringify(config));
}

describe.concurrent('a controller', () => {
  it('makes and deletes exactly three children, though their events come 2 s late', async (test) => {
    const { expect } = test;
    const { manager, namespace, namespaces, proxy, chores, create } = await setUp(test);
    const children = manager.cache.informer(ConfigMap, { namespaces, labelSelector: 'child' });
    const events = [];
    children.subscribe(({ type }) => void events.push(type));
    let passes = 0;
    manager.controller(Chore, {
      namespaces,
      async reconcile({ spec }, { client }) {
        passes++;
        await client.apply(ConfigMap, { metadata: { namespace, name: 'outside' }, data: { passes: `${passes}` } });
        const [child, ...others] = children.list();
        const count = child ? 1 + others.length : 0;
        if (count < spec.children)
          await client.create(ConfigMap, { metadata: { namespace, generateName: 'c-', labels: { child: '' } } });
        if (count > spec.children) await client.delete(ConfigMap, child.metadata);
        return requeueAfter(20);
      },
    });
    await manager.start();
    proxy.delay({ watch: true, path: 'configmaps' }, 2_000);
    const sent = (method) =>
      proxy.requests.filter((each) => each.method === method && each.path.includes('configmaps')).length;
    await create('a', { children: 3 });
    await expect.poll(() => events).toEqual(Array(3).fill('added'));
    await plane.request('PATCH', `${chores}/a`, { spec: { children: 0 } });
    await expect.poll(() => events.slice(3)).toEqual(Array(3).fill('deleted'));
    expect([sent('POST'), sent('DELETE')]).toEqual([3, 3]);
    expect(passes).toBeGreaterThan(6);
  });

  it('reads an object live before the pass that follows a lost reply', async (test) => {
    const { manager, namespaces, proxy, create } = await setUp(test);
    const seen = [];
    manager.controller(Chore, {
      namespaces,
      async reconcile(chore, { client }) {
        if (seen.push(chore.spec.step) > 1) return;
        proxy.holdReply({ watch: true });
        proxy.dropReply({ method: 'PATCH', times: 1 });
        await client.patch(Chore, chore.metadata, { spec: { step: 2 } });
      },
    });
    await create('a', { step: 1 });
    await manager.start();
    await test.expect.poll(() => seen.slice(0, 2)).toEqual([1, 2]);
  });

  it.for(['connected', 'across a relist'])(
    "keeps an old object's late status off its namesake, %s",
    async (how, test) => {
      const { expect } = test;
      const { manager, namespaces, proxy, chores, create } = await setUp(test);
      const seen = [];
      manager.controller(Chore, {
        namespaces,
        reconcile({ metadata }, { status }) {
          seen.push(metadata.uid);
          status.set({ [metadata.uid]: true });
        },
      });
      const informer = manager.cache.informer(Chore, { namespaces });
      const events = [];
      informer.subscribe(({ type, object }) => void events.push([type, object.metadata.uid]));
      const late = proxy.holdRequest({ path: '/status', times: 1 });
      const old = (await create('a')).metadata.uid;
      await manager.start();
      await late.hit;
      if (how !== 'connected') proxy.blackHole({ watch: true }).clear();
      await plane.request('DELETE', `${chores}/a`);
      const { uid } = (await create('a')).metadata;
      if (how !== 'connected') {
        proxy.inject({ watch: true, times: 2 }, { status: 410 });
        proxy.resetConnections();
      }
      await expect
        .poll(() => events.slice(0, 3))
        .toEqual([
          ['added', old],
          ['deleted', old],
          ['added', uid],
        ]);
      late.release();
      await expect.poll(async () => (await plane.request('GET', `${chores}/a`)).status).toBeDefined();
      const { status } = await plane.request('GET', `${chores}/a`);
      expect([status[uid], status[old], seen.at(-1)]).toEqual([true, undefined, uid]);
    },
  );

  it('reads one Secret without watching any', async (test) => {
    const { manager, namespace, namespaces, proxy, create } = await setUp(test);
    await plane.request('POST', `/api/v1/namespaces/${namespace}/secrets`, {
      metadata: { name: 's' },
      stringData: { a: 'b' },
    });
    let data;
    manager.controller(Chore, {
      namespaces,
      reconcile: async (_chore, { client }) => void ({ data } = await client.get(Secret, { namespace, name: 's' })),
    });
    await create('a');
    await manager.start();
    await test.expect.poll(() => data).toEqual({ a: btoa('b') });
    const paths = proxy.requests.map(({ path }) => path).filter((path) => path.includes('secrets'));
    test.expect(new Set(paths)).toEqual(new Set([`/api/v1/namespaces/${namespace}/secrets/s`]));
  });

  it('runs a slow exec plugin once for 20 informers, answers probes meanwhile, and ends it on stop', async (test) => {
    const { expect } = test;
    const runs = `${plane.directory}/plugin-runs`;
    const pids = () => (existsSync(runs) ? readFileSync(runs, 'utf8').split('\n').filter(Boolean).map(Number) : []);
    // Each run waits for a file that holds its answer, so the test decides how slow it is.
    const script = `echo $$ >> "$0"; answer="$0.$(($(wc -l < "$0")))"; until [ -f "$answer" ]; do sleep 0.1; done; cat "$answer"`;
    const apiVersion = 'client.authentication.k8s.io/v1';
    const exec = { apiVersion, command: 'sh', args: ['-c', script, runs], interactiveMode: 'Never' };
    const answer = (run) => {
      const status = { token: plane.token, expirationTimestamp: new Date(Date.now() + 4_000).toISOString() };
      writeFile(`plugin-runs.${run}`, JSON.stringify({ apiVersion, kind: 'ExecCredential', status }));
    };
    const probes = { host: '127.0.0.1', port: await freePort() };
    const { manager, namespace, namespaces } = await setUp(test, () => ({
      probes,
      kubeconfig: writeKubeconfig('plugin', { exec }),
    }));
    for (let count = 0; count < 20; count++)
      manager.cache.informer(ConfigMap, { namespaces, labelSelector: `l${count}` });
    manager.start().catch(ignore);
    const read = () => manager.client.find(ConfigMap, { namespace, name: 'a' });
    const health = async () => (await fetch(`http://127.0.0.1:${probes.port}/healthz`)).status;

    for (const run of [1, 2]) {
      await expect.poll(() => (read().catch(ignore), pids().length), { interval: 200 }).toBe(run);
      const reads = Array.from({ length: 20 }, read);
      await expect.poll(health).toBe(200);
      expect(pids()).toHaveLength(run);
      answer(run);
      await Promise.all(reads);
    }
    await expect.poll(() => (read().catch(ignore), pids().length), { interval: 200 }).toBe(3);
    await manager.stop();
    await expect
      .poll(() => {
        try {
          return process.kill(pids()[2], 0);
        } catch ({ code }) {
          return code;
        }
      })
      .toBe('ESRCH');
  });
});

describe('a leader', () => {
  it(
    'keeps its Lease through a swapped token, a new CA and an older etcd, and follows each',
    { timeout: 180_000 },
    async (test) => {
      const { expect } = test;
      const rules = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }];
      const [first, second] = await Promise.all([plane.createUser({ rules }), plane.createUser({ rules })]);
      const kubeconfig = writeKubeconfig('rotating', { tokenFile: writeFile('token', first.token) });
      const { manager, namespace, namespaces, chores, create } = await setUp(test, (namespace) => {
        return { kubeconfig, leaderElection: { namespace, ...PATIENT_LEASE } };
      });
      let terms = 0;
      manager.hooks.on('afterLeaderCacheSync', 'count', () => void terms++);
      const informer = manager.cache.informer(Chore, { namespaces });
      manager.controller(Chore, { namespaces, reconcile: ({ spec }, { status }) => status.set({ step: spec.step }) });
      const stepOf = async (name) => (await plane.request('GET', `${chores}/${name}`)).status?.step;
      await create('a', { step: 1 });
      await manager.start();
      await expect.poll(() => stepOf('a')).toBe(1);

      writeFile('token', second.token);
      await plane.request('DELETE', `/api/v1/namespaces/default/serviceaccounts/${first.name}`);
      // The restart also empties the server's cache of tokens, so the old one is refused.
      await plane.restartApiServer({ rotateCa: true });
      await create('b', { step: 1 });
      await expect.poll(() => stepOf('b')).toBe(1);
      const renewal = async () => (await manager.client.get(Lease, { namespace, name: 'chores' })).spec.renewTime;
      await expect.poll(renewal).not.toBe(await renewal());
      expect([terms, manager.status.snapshot().leader]).toEqual([1, true]);

      const snapshot = await plane.snapshotEtcd();
      await create('lost', { step: 1 });
      await plane.request('PATCH', `${chores}/a`, { spec: { step: 2 } });
      await expect.poll(() => Promise.all(['a', 'lost'].map(stepOf))).toEqual([2, 1]);
      await plane.restoreEtcd(snapshot);
      const steps = () =>
        informer
          .list()
          .map(({ metadata, status }) => `${metadata.name}${status?.step}`)
          .sort();
      await expect.poll(steps).toEqual(['a1', 'b1']);
      await plane.request('PATCH', `${chores}/a`, { spec: { step: 3 } });
      await expect.poll(steps).toEqual(['a3', 'b1']);
    },
  );
});
