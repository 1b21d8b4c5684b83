import { ConfigMap, Secret, Service, watching } from '@keelson/manager';
import { missingBinaries } from '@keelson/testing';
import { describe, it } from 'vitest';
import { READ, tenantsOf } from './support/tenants.js';
import { componentOf, createGate, ELECTION, recorded, rejectionOf, open, useWorkbench } from './support/workbench.js';

const withoutCollector = await missingBinaries('kube-controller-manager');
useWorkbench({ controllerManager: !withoutCollector });
const names = (objects) => objects.map(({ metadata }) => metadata.name).sort();

async function setUp(context) {
  const bench = await open(context);
  const seen = [];
  const reconcile = ({ metadata }) => void seen.push(metadata.name);
  return { ...bench, ...tenantsOf(bench, context), expect: context.expect, seen, reconcile };
}

describe.concurrent('a selection', () => {
  it('follows the label, and takes leaving for no deletion', async (context) => {
    const { expect, seen, reconcile, selection, select, unselect, create, put, ...bench } = await setUp(context);
    const [a, b] = [await create('a'), await create('b')];
    await select(a);
    const proxy = await bench.proxy();
    const manager = bench.manager({ kubeconfig: proxy.kubeconfig, namespaces: selection });
    const informer = manager.cache.informer(ConfigMap);
    const index = informer.index('all', () => 'all');
    const events = [];
    informer.subscribe(({ type, object }) => type !== 'updated' && events.push(`${type} ${object.metadata.name}`), {
      onLeft: ({ metadata }) => events.push(`left ${metadata.name}`),
    });
    const destroy = () => void events.push('destroyed');
    manager.controller(ConfigMap, {
      owns: [Secret],
      reconcile,
      onDeleted: destroy,
      finalizer: { name: 'a.b/c', cleanup: destroy },
    });
    await manager.start();
    await expect.poll(() => seen).toEqual(['a']);

    const sent = proxy.requests.length;
    await select(b);
    await expect.poll(() => seen).toEqual(['a', 'b']);
    expect(proxy.requests.slice(sent).filter(({ path }) => !path.includes(b))).toEqual([]);
    expect([names(informer.list()), names(index.get('all'))]).toEqual([
      ['a', 'b'],
      ['a', 'b'],
    ]);

    await unselect(a);
    await expect.poll(() => events).toEqual(['added a', 'added b', 'left a']);
    await expect.poll(() => proxy.requests.filter(({ path, open }) => open && path.includes(a))).toEqual([]);
    expect(names(index.get('all'))).toEqual(['b']);
    expect(() => informer.get({ namespace: a, name: 'a' })).toThrow(`does not watch the namespace "${a}"`);
    await put(a, 'unseen');
    await put(b, 'c');
    await expect.poll(() => seen).toEqual(['a', 'b', 'c']);

    await select(a);
    await expect.poll(() => seen.slice(3).sort()).toEqual(['a', 'unseen']);
    expect(events).not.toContain('destroyed');
    expect(await manager.metrics.render()).not.toContain(a);
    expect(bench.logs.filter(({ level }) => level !== 'info')).toEqual([]);
  });

  it('lets a pass finish, with its cache, before its namespace goes or comes back', async (context) => {
    const { expect, selection, select, unselect, create, ...bench } = await setUp(context);
    const [a, b] = [await create('a'), await create('b')];
    await select(a);
    const manager = bench.manager({ namespaces: selection });
    const [needed, other] = [manager.cache.informer(Secret), manager.cache.informer(Service)];
    const gate = createGate();
    const steps = [];
    manager.controller(ConfigMap, {
      concurrency: 4,
      needs: [needed],
      async reconcile({ metadata: { namespace, name } }) {
        steps.push(`${name} began`);
        // A namespace stays readable in every informer as it leaves. As it joins, a pass waits only for those it needs.
        if (steps.length === 1) {
          await gate.pass();
          steps.push(`${name} read ${other.list({ namespace }).length} others`);
        }
        steps.push(`${name} read ${needed.list({ namespace }).length}`);
      },
    });
    await manager.start();
    await gate.reached;
    await unselect(a);
    await select(a);
    await select(b);
    await expect.poll(() => steps).toEqual(['a began', 'b began', 'b read 0']);
    gate.open();
    await expect.poll(() => steps.slice(3)).toEqual(['a read 0 others', 'a read 0', 'a began', 'a read 0']);
  });

  it.skipIf(withoutCollector)('keeps a terminating namespace until its objects are cleaned up', async (context) => {
    const { expect, seen, reconcile, selection, select, create, ...bench } = await setUp(context);
    const a = await create('a');
    await select(a);
    const manager = bench.manager({ namespaces: selection });
    manager.controller(ConfigMap, {
      reconcile,
      finalizer: { name: 'a.b/c', cleanup: () => void seen.push('cleanup') },
    });
    await manager.start();
    await expect.poll(() => seen).toEqual(['a']);
    await bench.plane.request('DELETE', `/api/v1/namespaces/${a}`);
    const informer = manager.cache.informer(ConfigMap);
    await expect.poll(() => () => informer.list({ namespace: a }), { timeout: 60_000 }).toSatisfy(throws);
    expect(seen).toEqual(['a', 'cleanup']);
  });

  it('still tells onDeleted of a deletion that it heard before the namespace left', async (context) => {
    const { expect, seen, selection, select, unselect, create, admin, put, ...bench } = await setUp(context);
    const [a, b] = [await create('a'), await create('b')];
    await Promise.all([select(a), select(b)]);
    const manager = bench.manager({ namespaces: selection });
    const informer = manager.cache.informer(ConfigMap);
    const gate = createGate();
    manager.controller(ConfigMap, {
      reconcile: ({ metadata }) => (metadata.name === 'slow' ? gate.pass() : undefined),
      onDeleted: ({ metadata }) => void seen.push(metadata.name),
    });
    await manager.start();
    await put(b, 'slow');
    await gate.reached;
    await put(a, 'stays');
    await admin.delete(ConfigMap, { namespace: a, name: 'a' });
    await expect.poll(() => names(informer.list())).toEqual(['b', 'slow', 'stays']);
    await unselect(a);
    await expect.poll(() => names(informer.list())).toEqual(['b', 'slow']);
    gate.open();
    await expect.poll(() => componentOf(manager, 'configmaps').details).toMatchObject({ queueDepth: 0, active: [] });
    expect(seen).toEqual(['a']);
  });

  it('is refused if it is empty, or for a kind that has no namespace', async (context) => {
    const { expect, manager } = await setUp(context);
    for (const namespaces of [{ labelSelector: '' }, { labelSelector: {} }, {}, [], 'mine']) {
      expect(() => manager({ namespaces })).toThrow('namespaces must be');
    }
    expect(() => manager().cache.informer(ConfigMap, { namespaces: { labelSelector: 'a b' } })).toThrow('is not valid');
  });
});

function throws(call) {
  try {
    return (call(), false);
  } catch {
    return true;
  }
}

describe.concurrent('a namespace in trouble', () => {
  it.for([
    { what: 'a selection', onFailure: 'fail' },
    { what: 'an array', onFailure: 'retry' },
    { what: 'an array', onFailure: 'continue' },
  ])(
    'holds up only its own keys: forbidden at the start, in $what under $onFailure',
    async ({ what, onFailure }, context) => {
      const { expect, seen, reconcile, selection, select, create, createUser, ...bench } = await setUp(context);
      const [a, b] = [await create('a'), await create('b')];
      await Promise.all([select(a), select(b)]);
      const user = await createUser();
      await user.grant(READ, { namespace: a });
      // Only the children are forbidden, so that the key is known, and has to wait.
      await user.grant([{ ...READ[0], resources: ['configmaps'] }], { namespace: b });
      const namespaces = what === 'an array' ? [a, b] : selection;
      const manager = bench.manager({ kubeconfig: user.kubeconfig, namespaces, onFailure });
      manager.controller(ConfigMap, { owns: [Secret], reconcile });
      await manager.start();
      await expect
        .poll(() => componentOf(manager, 'configmaps'))
        .toMatchObject({
          state: 'degraded',
          reason: 'Forbidden',
          message: expect.stringContaining(`work in "${b}" is held up`),
          details: { queueDepth: 1, namespaces: [{ name: b }] },
        });
      expect(componentOf(manager, 'informer:secrets').details.namespaces).toMatchObject([{ name: b }]);
      await expect.poll(() => seen).toEqual(['a']);

      await user.grant(READ, { namespace: b });
      await expect.poll(() => seen).toEqual(['a', 'b']);
      await expect
        .poll(() => manager.status.snapshot().components.filter(({ state }) => state !== 'running'))
        .toEqual([]);
    },
  );

  it("fails the start if it is in an array under 'fail'", async (context) => {
    const { expect, seen, reconcile, create, createUser, ...bench } = await setUp(context);
    const [a, b] = [await create('a'), await create('b')];
    const user = await createUser();
    await user.grant(READ, { namespace: a });
    const manager = bench.manager({ kubeconfig: user.kubeconfig, namespaces: [a, b], cacheSyncTimeoutMs: 3_000 });
    manager.controller(ConfigMap, { reconcile });
    expect((await rejectionOf(manager.start())).message).toContain(b);
    expect(seen).toEqual([]);
  });

  it.for(['refused', 'silent'])('holds up only its own keys: %s after a crash', async (fault, context) => {
    const { expect, seen, reconcile, create, ...bench } = await setUp(context);
    const [a, b] = [await create('a'), await create('b')];
    const dead = bench.manager({ leaderElection: ELECTION });
    await dead.start();
    await expect.poll(bench.holder).not.toBe('');
    const proxy = await bench.proxy();
    const manager = bench.manager({ kubeconfig: proxy.kubeconfig, leaderElection: ELECTION, namespaces: [a, b] });
    manager.controller(ConfigMap, { reconcile });
    await manager.start();
    const trouble = fault === 'silent' ? proxy.holdRequest({ path: b }) : proxy.inject({ path: b }, { status: 403 });
    // It has no informers, so it leaves no hint.
    await dead.stop();
    await expect.poll(() => seen).toEqual(['a']);
    expect(componentOf(manager, 'configmaps')).toMatchObject({
      state: 'degraded',
      details: { namespaces: [{ name: b }] },
    });
    trouble.release();
    await expect.poll(() => seen).toEqual(['a', 'b']);
  });

  it('holds up only its own keys: after a write whose outcome cannot be read', async (context) => {
    const { expect, seen, create, put, ...bench } = await setUp(context);
    const [a, b] = [await create('a'), await create('b')];
    const proxy = await bench.proxy();
    const manager = bench.manager({ kubeconfig: proxy.kubeconfig, namespaces: [a, b] });
    manager.controller(ConfigMap, {
      owns: [Secret],
      concurrency: 2,
      async reconcile({ metadata }, { apply }) {
        seen.push(metadata.name);
        if (metadata.name === 'b') await apply(Secret, {});
      },
    });
    const fault = proxy.inject(({ path, watch }) => path.includes(`${b}/secrets`) && !watch && seen.includes('b'), {
      status: 500,
    });
    await manager.start();
    await expect.poll(() => fault.hits).toBeGreaterThan(2);
    await put(a, 'later');
    await expect.poll(() => seen.toSorted()).toEqual(['a', 'b', 'later']);
    fault.clear();
    await expect.poll(() => seen.slice(3)).toContain('b');
  });

  it('loses no wake-up of a map that reads an index of all namespaces', async (context) => {
    const { expect, seen, reconcile, create, createUser, admin, ...bench } = await setUp(context);
    const [a, b] = [await create('a'), await create('b')];
    const user = await createUser();
    await user.grant(READ, { namespace: a });
    const manager = bench.manager({ kubeconfig: user.kubeconfig, namespaces: [a, b], onFailure: 'retry' });
    const byName = manager.cache.informer(ConfigMap).index('name', ({ metadata }) => metadata.name);
    const users = ({ metadata }) => byName.get(metadata.name).map((user) => user.metadata);
    manager.controller(ConfigMap, { watches: [watching(Secret, users)], reconcile });
    await manager.start();
    await expect.poll(() => seen).toEqual(['a']);
    expect(() => byName.get('a')).toThrow(b);
    await admin.create(Secret, { metadata: { namespace: a, name: 'a' } });
    await expect.poll(() => seen).toEqual(['a', 'a']);
  });
});

describe.concurrent('a hook that reads a whole informer', () => {
  it.for(['afterCacheSync', 'afterLeaderCacheSync'])(
    'waits for every namespace at %s, and the status names both',
    async (checkpoint, context) => {
      const { expect, seen, selection, select, create, createUser, ...bench } = await setUp(context);
      const [a, b] = [await create('a'), await create('b')];
      await Promise.all([select(a), select(b)]);
      const user = await createUser();
      await user.grant(READ, { namespace: a });
      const manager = bench.manager({ kubeconfig: user.kubeconfig, namespaces: selection });
      const informer = manager.cache.informer(ConfigMap);
      manager.hooks.on(checkpoint, 'one', () => void seen.push(names(informer.list({ namespace: a }))));
      manager.hooks.on(checkpoint, 'all', () => void seen.push(names(informer.list())));
      const started = manager.start();
      await expect
        .poll(() => componentOf(manager, `hook:${checkpoint}/all`))
        .toMatchObject({ state: 'retrying', message: expect.stringContaining(b) });
      expect(seen).toEqual([['a']]);
      await user.grant(READ, { namespace: b });
      await started;
      expect(seen).toEqual([['a'], ['a', 'b']]);
    },
  );

  it('runs again when a namespace joins, while leader work pauses', async (context) => {
    const { expect, selection, select, unselect, create, admin, put, ...bench } = await setUp(context);
    const [a, b] = [await create('a'), await create('b')];
    await select(a);
    await put(a, 'doomed');
    const manager = bench.manager({ namespaces: selection, leaderElection: ELECTION });
    const informer = manager.cache.informer(ConfigMap);
    const [journal, slowPass, slowHook] = [[], createGate(), createGate()];
    manager.hooks.on('afterLeaderCacheSync', 'earlier', () => void journal.push('earlier hook'));
    const state = manager.hooks.provide('afterLeaderCacheSync', 'state', async () => {
      const all = names(informer.list());
      journal.push('hook');
      if (all.includes('b')) await slowHook.pass();
      return all;
    });
    manager.controller(ConfigMap, {
      async reconcile({ metadata: { name } }, { term }) {
        if (name === 'slow') await slowPass.pass();
        if (name === 'slow' || name === 'b') journal.push(`${name} in term ${term.number} with ${state.get(term)}`);
      },
      onDeleted: ({ metadata }) => void journal.push(`${metadata.name} deleted`),
    });
    manager.add(recorded('job', journal), { runOn: 'leader' });
    await manager.start();
    await expect
      .poll(() => journal.splice(0, journal.length === 3 ? 3 : 0))
      .toEqual(['earlier hook', 'hook', 'job started']);

    await put(a, 'slow');
    await slowPass.reached;
    await select(b);
    await expect.poll(() => [journal, informer.list().length]).toEqual([['job stopped'], 4]);
    slowPass.open();
    await slowHook.reached;
    await admin.delete(ConfigMap, { namespace: a, name: 'doomed' });
    await expect
      .poll(() => componentOf(manager, 'configmaps'))
      .toMatchObject({ state: 'standby', details: { queueDepth: 2 } });
    expect(journal.splice(0)).toEqual(['job stopped', 'slow in term 0 with a,doomed', 'hook']);
    slowHook.open();
    await expect
      .poll(() => journal.toSorted())
      .toEqual(['b in term 0 with a,b,doomed,slow', 'doomed deleted', 'job started']);

    await unselect(b);
    await expect.poll(() => names(informer.list())).toEqual(['a', 'slow']);
    expect(journal).toHaveLength(3);
  });
});

it.concurrent("watches only its own namespace with 'own', and elsewhere where it is told to", async (context) => {
  const { expect, seen, reconcile, create, plane, ...bench } = await setUp(context);
  const [a, b] = [await create('a'), await create('b')];
  const user = await plane.createUser({ namespace: a, rules: READ });
  await user.grant(READ, { namespace: b });
  const manager = bench.manager({ kubeconfig: user.kubeconfig, namespaces: 'own' });
  manager.controller(ConfigMap, { owns: [Secret], watches: [watching(Secret, () => [])], reconcile });
  const other = manager.cache.informer(ConfigMap, { namespaces: [b] });
  await manager.start();
  await expect.poll(() => seen).toEqual(['a']);
  expect(names(other.list())).toEqual(['b']);
});
