import { createCache } from '@keelson/cache';
import { ConfigMap, createClient, defineResource, Deployment } from '@keelson/client';
import { defer } from '@keelson/lifecycle/internal';
import { describe, it } from 'vitest';
import { cluster, Widget } from '../operator.js';
import { createController, generationChanged, TerminalError, watching } from '../../src/index.js';

const names = ({ passes }) => passes.splice(0).map(({ metadata }) => metadata.name);

describe.concurrent('what causes a pass', () => {
  it('is a change that the filter lets through, or a resync', async (context) => {
    const { expect } = context;
    const { start, create, edit } = await cluster(context);
    await create();
    const run = await start({ filter: generationChanged });
    await run.settle();
    await edit({ metadata: { labels: { a: 'b' } } }).then(run.settle);
    await edit({ spec: { x: 1 } }).then(run.settle);
    expect(run.passes.map(({ metadata }) => metadata.generation)).toEqual([1, 2]);
    const resyncing = await start({ filter: (_, previous) => !previous, resyncMs: 20 });
    await expect.poll(() => resyncing.passes.length).toBeGreaterThan(2);
  });

  it('is nothing at all, for an object that the filter has never let through', async (context) => {
    const { expect } = context;
    const { start, create, read, admin, key } = await cluster(context);
    await create('theirs', { className: 'other' }, { finalizers: ['b.io/x'] });
    await create('ours', { className: 'shop' });
    const heard = [];
    const run = await start({
      filter: ({ spec }) => spec.className === 'shop',
      resyncMs: 200,
      owns: [ConfigMap],
      finalizer: {
        name: 'example.com/cleanup',
        cleanup: ({ metadata }) => void heard.push(`cleanup ${metadata.name}`),
      },
      onDeleted: ({ metadata }) => void heard.push(`onDeleted ${metadata.name}`),
    });
    const owner = { apiVersion: 'example.com/v1', kind: 'Widget', name: 'theirs', uid: '1', controller: true };
    await admin.create(ConfigMap, { metadata: { ...key(), ownerReferences: [owner] } });
    await run.again('theirs');
    await expect.poll(() => run.passes.length).toBeGreaterThan(2);
    await admin.delete(Widget, key('theirs'));
    await run.settle();
    expect((await read(Widget, 'theirs')).metadata.finalizers).toEqual(['b.io/x']);
    await admin.patch(Widget, key('theirs'), { metadata: { finalizers: null } });
    await admin.delete(Widget, key('ours'));
    await expect.poll(() => heard).toContain('onDeleted ours');
    expect([new Set(names(run)), heard]).toEqual([new Set(['ours']), ['cleanup ours', 'onDeleted ours']]);
  });

  it('is a watched object, mapped as it was and as it is', async (context) => {
    const { expect } = context;
    const { start, create, admin, key, namespace } = await cluster(context);
    await Promise.all(['a', 'b', 'c'].map((name) => create(name)));
    const map = ({ data }) => [key(data.uses), key('missing'), { namespace: 'unwatched', name: 'a' }];
    const filter = ({ data }) => data.uses !== 'c';
    const run = await start({ watches: [watching(ConfigMap, map, { namespaces: [namespace], filter })] });
    await run.settle();
    names(run);
    await admin.create(ConfigMap, { metadata: key('ignored'), data: { uses: 'c' } });
    for (const [change, expected] of [
      [() => admin.create(ConfigMap, { metadata: key('x'), data: { uses: 'a' } }), ['a']],
      [() => admin.patch(ConfigMap, key('x'), { data: { uses: 'b' } }), ['a', 'b']],
      [() => admin.delete(ConfigMap, key('x')), ['b']],
    ]) {
      await change();
      await expect.poll(() => run.passes.length).toBe(expected.length);
      expect(names(run)).toEqual(expected);
    }
  });

  it('is a child that names the object as its controller, in any version', async (context) => {
    const { start, create, admin, key } = await cluster(context);
    await Promise.all(['a', 'b'].map((name) => create(name)));
    const run = await start({ owns: [ConfigMap] });
    await run.settle();
    names(run);
    const owner = { apiVersion: 'example.com/v1', kind: 'Widget', name: 'a', uid: '1', controller: true };
    const others = [{ controller: false }, { kind: 'Other' }, { apiVersion: 'other.io/v1' }];
    for (const [index, fields] of [...others, { apiVersion: 'example.com/v2', name: 'b' }].entries()) {
      await admin.create(ConfigMap, { metadata: { ...key(`c${index}`), ownerReferences: [{ ...owner, ...fields }] } });
    }
    await context.expect.poll(() => run.passes.length).toBeGreaterThan(0);
    context.expect(names(run)).toEqual(['b']);
  });

  it('is a trigger, which is harmless for an unknown object and after the stop', async (context) => {
    const { start, create, key } = await cluster(context);
    await create();
    const run = await start({});
    await run.settle();
    await run.again('missing');
    await run.again();
    await run.stop();
    run.controller.trigger(key());
    context.expect(names(run)).toEqual(['a', 'a']);
  });

  it('is, after a terminal error, the next change', async (context) => {
    const { expect } = context;
    const { start, create, edit, namespace } = await cluster(context);
    await create('a', { bad: true });
    const run = await start({ reconcile: ({ spec }) => spec.bad && Promise.reject(new TerminalError('bad spec')) });
    await run.settle();
    expect(run.controller.details().failing).toEqual([{ key: `${namespace}/a`, attempts: 1, message: 'bad spec' }]);
    await edit({ spec: { bad: null } }).then(run.settle);
    expect([names(run), run.controller.details().failing]).toEqual([['a', 'a'], []]);
  });

  it('goes ahead of the initial list when it is fresh', async (context) => {
    const { expect } = context;
    const { start, create, edit } = await cluster(context);
    await Promise.all([...'abcdef'].map((name) => create(name)));
    const gate = defer();
    const run = await start({ reconcile: () => gate.promise });
    await edit({ spec: { x: 1 } }, 'f');
    await create('new');
    const depths = () => ['100', '0', '-100'].map((priority) => run.metric(`workqueue_depth:${priority}`));
    await expect.poll(depths).toEqual([1, 1, 4]);
    gate.resolve();
    await run.settle();
    expect(names(run)).toEqual(['a', 'new', 'f', 'b', 'c', 'd', 'e']);
  });
});

describe.concurrent('a controller', () => {
  it('logs with its name, the key and an id for each pass, and counts its passes', async (context) => {
    const { expect } = context;
    const { start, create, namespace } = await cluster(context);
    await create();
    let count = 0;
    const run = await start({
      name: 'painter',
      reconcile(_, { log }) {
        log.info('painting');
        if (++count === 1) throw new Error('wet');
      },
    });
    await expect.poll(() => count).toBe(2);
    await run.settle();
    const lines = run.lines.filter(({ key }) => key === `${namespace}/a`);
    expect(lines).toMatchObject(
      ['painting', 'reconcile failed', 'painting'].map((msg) => ({ msg, controller: 'painter' })),
    );
    expect(lines.map(({ reconcileId }) => reconcileId === lines[0].reconcileId)).toEqual([true, true, false]);
    const expected = {
      'controller_runtime_reconcile_total:success': 1,
      'controller_runtime_reconcile_total:error': 1,
      'controller_runtime_reconcile_total:requeue_after': 0,
      controller_runtime_reconcile_time_seconds: 2,
      controller_runtime_max_concurrent_reconciles: 1,
      controller_runtime_active_workers: 0,
      workqueue_adds_total: 2,
      workqueue_queue_duration_seconds: 2,
      workqueue_work_duration_seconds: 2,
      workqueue_unfinished_work_seconds: 0,
    };
    expect(Object.fromEntries(Object.keys(expected).map((id) => [id, run.metric(id)]))).toEqual(expected);
    const { labels } = run.declared.find(({ name }) => name === 'workqueue_adds_total');
    expect(labels).toEqual({ name: 'painter', controller: 'painter' });
  });

  const host = () => ({ cache: createCache({ client: createClient({}) }), operator: 'shop' });

  it.for([
    [{ reconcile: undefined }, 'controller "widgets": reconcile must be a function'],
    [{ concurrency: 0 }, 'concurrency must be a whole number above 0'],
    [{ own: [] }, 'unknown option "own"'],
    [{ finalizer: { name: 'cleanup', cleanup() {} } }, "name must be a name such as 'example.com/cleanup'"],
    [{ owns: [ConfigMap, 'Secret'] }, 'controller "widgets": owns'],
    [{ watches: [{ resource: ConfigMap }] }, 'watches: map must be a function'],
  ])('refuses a wrong option by name, and leaves no informer (%#)', ([options, message], { expect }) => {
    const given = host();
    expect(() => createController(Widget, { reconcile() {}, ...options }, given)).toThrow(message);
    expect(given.cache.access()).toEqual([]);
  });

  it('asks for no right that its options do not need', ({ expect }) => {
    const rights = (resource, options) =>
      createController(resource, { reconcile() {}, ...options }, host())
        .access()
        .map(({ resource, subresource, verbs }) => `${verbs} ${[resource.plural, subresource ?? []].flat().join('/')}`);
    expect(rights(Deployment, {})).toEqual([]);
    const Gateway = defineResource({
      group: 'gateway.networking.k8s.io',
      version: 'v1',
      kind: 'Gateway',
      plural: 'gateways',
    });
    expect(rights(Gateway, {})).toEqual(['patch gateways/status']);
    expect(rights(Widget, { owns: [ConfigMap], finalizer: { name: 'a.io/b', cleanup() {} } })).toEqual([
      'patch widgets/status',
      'patch widgets',
      'update widgets/finalizers',
      'create,patch,delete configmaps',
    ]);
  });
});
