import { ConfigMap, createLogger, createManager, defineResource, generationChanged } from '@keelson/manager';
import { customResourceDefinition } from '@keelson/manifests';
import { missingBinaries, startControlPlane, startFaultProxy } from '@keelson/testing';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { z } from 'zod';

const Task = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Task',
  plural: 'tasks',
  spec: z.object({ step: z.int().optional() }),
  status: z.object({ at: z.string().optional(), step: z.int().optional() }),
});
const FINALIZER = 'example.com/cleanup';

const noCollector = await missingBinaries('kube-controller-manager');
let plane;
beforeAll(async () => {
  plane = await startControlPlane({ crds: [customResourceDefinition(Task)], controllerManager: !noCollector });
});
afterAll(() => plane?.stop());

async function setUp({ expect, onTestFinished }) {
  const namespace = await plane.createNamespace();
  const proxy = await startFaultProxy(plane);
  const managers = [];
  onTestFinished(async () => {
    proxy.clear();
    await Promise.all(managers.map((manager) => manager.stop())).finally(() => proxy.stop());
  });
  function replica(options = {}) {
    const logger = createLogger({ level: 'silent' });
    managers.push(createManager({ name: 'tasks', kubeconfig: proxy.kubeconfig, logger, ...options }));
    return managers.at(-1);
  }
  const tasks = `/apis/example.com/v1/namespaces/${namespace}/tasks`;
  const create = (name, metadata = {}) =>
    plane.request('POST', tasks, {
      apiVersion: Task.apiVersion,
      kind: 'Task',
      metadata: { name, ...metadata },
      spec: {},
    });
  const read = (name) => plane.request('GET', `${tasks}/${name}`).catch(({ code }) => code);
  const component = (manager, name = 'tasks') => manager.status.snapshot().components.find((c) => c.name === name);
  const idle = (manager) => expect.poll(() => component(manager).details).toMatchObject({ queueDepth: 0, active: [] });
  const edit = (name, patch) => plane.request('PATCH', `${tasks}/${name}`, patch);
  return { namespace, namespaces: [namespace], proxy, replica, tasks, create, read, edit, component, idle };
}

const timestamp = () => `${new Date().toISOString()} ${performance.now()}`;

describe.concurrent('reconciling', () => {
  it('settles though each pass writes a timestamp to the status', async (context) => {
    const { expect } = context;
    const { replica, namespaces, create, read, idle } = await setUp(context);
    const manager = replica();
    const passes = [];
    manager.controller(Task, {
      namespaces,
      reconcile({ metadata }, { status }) {
        passes.push(metadata.name);
        status.set({ at: timestamp() });
      },
    });
    await manager.start();
    // A watch keeps its order, so each object's pass shows that the echo before it has been heard.
    for (const name of ['a', 'b', 'c']) {
      await create(name);
      await expect.poll(async () => (await read(name)).status).toBeDefined();
    }
    await idle(manager);
    expect(passes).toEqual(['a', 'b', 'c']);
  });

  it('keeps to its back-off though each failing pass writes a timestamp', async (context) => {
    const { expect } = context;
    const { replica, namespaces, create, proxy } = await setUp(context);
    const manager = replica();
    const times = [];
    manager.controller(Task, {
      namespaces,
      reconcile(_, { status }) {
        times.push(performance.now());
        status.set({ at: timestamp() });
        throw new Error('no');
      },
    });
    await manager.start();
    await create('a');
    await expect.poll(() => times.length).toBeGreaterThanOrEqual(10);
    // Lower bounds only, with room for a timer's rounding: a busy machine can but lengthen a gap.
    for (let attempt = 6; attempt < 10; attempt++) {
      expect(times[attempt] - times[attempt - 1]).toBeGreaterThan(4 * 2 ** (attempt - 1));
    }
    expect(proxy.requests.filter(({ path }) => path.includes('/status')).length).toBeGreaterThanOrEqual(9);
  });

  it.for(['holdRequest', 'holdReply'])(
    'reconciles a generation that came while the status was in flight (%s)',
    async (hold, context) => {
      const { replica, namespaces, create, read, edit, proxy } = await setUp(context);
      const manager = replica();
      manager.controller(Task, {
        namespaces,
        filter: generationChanged,
        reconcile({ spec }, { status }) {
          status.set({ step: spec.step });
          status.condition('Ready', true, 'Done');
        },
      });
      const held = proxy[hold]({ method: 'PATCH', path: '/status', times: 1 });
      await manager.start();
      await create('a');
      await held.hit;
      await edit('a', { spec: { step: 2 } });
      held.release();
      await context.expect
        .poll(async () => (await read('a')).status)
        .toMatchObject({ step: 2, conditions: [{ observedGeneration: 2 }] });
    },
  );

  it('aborts and names a reconcile that never settles, goes on with others, and never doubles it', async (context) => {
    const { expect } = context;
    const { replica, namespace, namespaces, create, edit, component } = await setUp(context);
    const manager = replica();
    const [stuck, others] = [[], []];
    let release;
    const hang = new Promise((resolve) => (release = resolve));
    manager.controller(Task, {
      namespaces,
      timeoutMs: 200,
      reconcile({ metadata }, { signal }) {
        if (metadata.name !== 'stuck') return void others.push(metadata.name);
        stuck.push(signal);
        return hang;
      },
    });
    await manager.start();
    try {
      await create('stuck');
      await expect.poll(() => stuck[0]?.reason?.name).toBe('TimeoutError');
      await edit('stuck', { spec: { step: 1 } });
      await create('other');
      await expect.poll(() => others).toContain('other');
      expect(component(manager).details).toMatchObject({
        active: [{ key: `${namespace}/stuck`, overdue: true }],
        failing: [{ key: `${namespace}/stuck`, message: expect.stringContaining('timed out after 200 ms') }],
      });
      expect(stuck).toHaveLength(1);
    } finally {
      release();
    }
    await expect.poll(() => stuck.length).toBeGreaterThan(1);
  });

  it('does not mistake leaving the selector for a deletion', async (context) => {
    const { expect } = context;
    const { replica, namespaces, create, read, edit, tasks, idle } = await setUp(context);
    const manager = replica();
    const heard = [];
    const note = (what) => (task) => void heard.push(`${what} ${task.metadata.name}`);
    manager.controller(Task, {
      namespaces,
      labelSelector: 'mine',
      reconcile: note('reconcile'),
      finalizer: { name: FINALIZER, cleanup: note('cleanup') },
      onDeleted: note('gone'),
    });
    await manager.start();
    for (const name of ['leaves', 'deleted']) await create(name, { labels: { mine: '' } });
    await expect.poll(() => heard.length).toBe(2);
    await edit('leaves', { metadata: { labels: null } });
    await plane.request('DELETE', `${tasks}/deleted`);
    await expect.poll(() => heard).toContain('gone deleted');
    await idle(manager);
    expect(heard.slice(2)).toEqual(['cleanup deleted', 'gone deleted']);
    expect((await read('leaves')).metadata.finalizers).toEqual([FINALIZER]);
  });

  it('cleans up finalized objects when their namespace is deleted', async (context) => {
    const { expect } = context;
    if (noCollector) context.skip(noCollector);
    const { replica, namespace, namespaces, create, read, component } = await setUp(context);
    const manager = replica();
    const cleaned = new Set();
    function cleanup({ metadata }, { status, events }) {
      events.normal('Cleaning', 'which a terminating namespace refuses');
      status.condition('Ready', false, 'Deleting');
      cleaned.add(metadata.name);
    }
    manager.controller(Task, {
      namespaces,
      owns: [ConfigMap],
      reconcile: async (_, { apply }) => void (await apply(ConfigMap, {})),
      finalizer: { name: FINALIZER, cleanup },
    });
    await manager.start();
    for (const name of ['a', 'b']) await create(name);
    await expect.poll(async () => (await read('b')).metadata.finalizers).toEqual([FINALIZER]);
    await plane.request('DELETE', `/api/v1/namespaces/${namespace}`);
    await expect.poll(() => Promise.all(['a', 'b'].map(read)), { timeout: 60_000 }).toEqual([404, 404]);
    expect([...cleaned].sort()).toEqual(['a', 'b']);
    expect(component(manager, 'recorder:events')?.state).not.toBe('degraded');
  });

  it.for([
    ['Background', 404],
    ['Foreground', 404],
    ['Orphan', 'no owner'],
  ])('leaves the children to the garbage collector on a %s deletion', async ([propagationPolicy, fate], context) => {
    const { expect } = context;
    if (noCollector) context.skip(noCollector);
    const { replica, namespace, namespaces, create, read, tasks, idle } = await setUp(context);
    const manager = replica();
    const reconcile = async (_, { apply }) => void (await apply(ConfigMap, {}));
    manager.controller(Task, { namespaces, owns: [ConfigMap], reconcile });
    const child = () =>
      plane.request('GET', `/api/v1/namespaces/${namespace}/configmaps/a`).then(
        ({ metadata }) => metadata.ownerReferences?.[0].name ?? 'no owner',
        ({ code }) => code,
      );
    await manager.start();
    await create('a');
    await expect.poll(child).toBe('a');
    // The collector can orphan only the children that it has heard of. It hears of a kind's objects in order.
    const ownerReferences = [{ apiVersion: Task.apiVersion, kind: 'Task', name: 'none', uid: 'none' }];
    const litter = `/api/v1/namespaces/${namespace}/configmaps`;
    await plane.request('POST', litter, { metadata: { name: 'litter', ownerReferences } });
    await expect.poll(() => plane.request('GET', `${litter}/litter`).catch(({ code }) => code)).toBe(404);

    await plane.request('DELETE', `${tasks}/a`, { propagationPolicy });
    await expect.poll(() => read('a')).toBe(404);
    await idle(manager);
    await expect.poll(child).toBe(fate);
  });
});

describe.concurrent('placing a controller', () => {
  async function pair(context, declare = () => {}) {
    const setting = await setUp(context);
    const [leader, standby] = [0, 1].map(() => setting.replica({ leaderElection: { namespace: setting.namespace } }));
    const passes = new Set();
    const add = (manager, name, options = {}) =>
      manager.controller(Task, {
        ...{ name, namespaces: setting.namespaces, ...options },
        reconcile: (_, { term }) =>
          void passes.add(`${name} on ${manager === leader ? 'first' : 'second'}${term ? ' in a term' : ''}`),
      });
    for (const manager of [leader, standby]) declare(manager, add);
    await setting.create('a');
    await leader.start();
    await context.expect.poll(() => leader.status.snapshot().leader).toBe(true);
    await standby.start();
    return { ...setting, leader, standby, add, seen: () => [...passes].sort(), passes };
  }

  it('runs on every replica when told to, and otherwise on the leader alone', async (context) => {
    const { seen, standby, component } = await pair(context, (manager, add) => {
      add(manager, 'local', { runOn: 'every-replica' });
      add(manager, 'single');
    });
    await context.expect.poll(seen).toEqual(['local on first', 'local on second', 'single on first in a term']);
    await context.expect.poll(() => component(standby, 'single').state).toBe('standby');
  });

  it('starts when added to a running manager, on a standby only once that leads', async (context) => {
    const { expect } = context;
    const { seen, passes, leader, standby, add, component, namespace } = await pair(context);
    add(leader, 'late');
    const handle = add(standby, 'late');
    add(standby, 'local', { runOn: 'every-replica' });
    await expect.poll(seen).toEqual(['late on first in a term', 'local on second']);
    handle.trigger({ namespace, name: 'a' });
    expect(component(standby, 'late').state).toBe('standby');
    expect(() => add(leader, 'late')).toThrow('"late" has already been added');

    await leader.stop();
    await expect.poll(seen).toContain('late on second in a term');
    passes.clear();
    handle.trigger({ namespace, name: 'a' });
    await expect.poll(seen).toEqual(['late on second in a term']);
  });
});

// On its own, as it keeps the API server busy.
it('serves a new object at once, and 2,000 old ones too, under constant edits', async (context) => {
  const { expect } = context;
  const { replica, namespace, namespaces } = await setUp(context);
  const path = `/api/v1/namespaces/${namespace}/configmaps`;
  const create = (name) => plane.request('POST', path, { metadata: { name } });
  const names = Array.from({ length: 2_000 }, (_, index) => `c${String(index).padStart(4, '0')}`);
  const missing = [...names];
  await Promise.all(
    Array.from({ length: 16 }, async () => {
      while (missing.length > 0) await create(missing.pop());
    }),
  );

  const manager = replica();
  const waiting = new Set(names);
  let passes = 0;
  let handled;
  const heard = new Promise((resolve) =>
    manager.cache
      .informer(ConfigMap, { namespaces })
      .subscribe(({ object }) => void (object.metadata.name === 'new' && resolve())),
  );
  const controller = manager.controller(ConfigMap, {
    namespaces,
    async reconcile({ metadata: { name } }) {
      waiting.delete(name);
      if (name === 'new') handled = { passes, waiting: waiting.size };
      if (waiting.size === 0) return;
      if (++passes === 500) await create('new').then(() => heard);
      // No server takes edits as fast as these passes run, so triggers keep the lane of changes full between them.
      const hot = names[passes % 20];
      if (passes % 100 === 0) await plane.request('PATCH', `${path}/${hot}`, { data: { at: timestamp() } });
      for (const busy of [hot, names[(passes + 10) % 20]]) controller.trigger({ namespace, name: busy });
    },
  });
  await manager.start();
  await expect.poll(() => waiting.size, { timeout: 120_000 }).toBe(0);
  expect(handled.passes).toBeLessThanOrEqual(502);
  expect(handled.waiting).toBeGreaterThan(1_000);
  expect(passes).toBeGreaterThan(8_000);
}, 240_000);
