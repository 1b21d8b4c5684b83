import { createCache } from '@keelson/cache';
import { ConfigMap, createClient, Deployment, KubeEvent } from '@keelson/client';
import { createManualClock } from '@keelson/lifecycle';
import { defer } from '@keelson/lifecycle/internal';
import { describe, it } from 'vitest';
import { useCluster, Widget } from '../test/operator.js';
import { createRecorder } from '../test/recorder.js';
import { createController, createEventRecorder, generationChanged, TerminalError, watching } from './index.js';

const cluster = useCluster();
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
    const resyncing = await start({ filter: () => false, resyncMs: 20 });
    await expect.poll(() => resyncing.passes.length).toBeGreaterThan(2);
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
    expect(names(run)).toEqual(['a', 'f', 'new', 'b', 'c', 'd', 'e']);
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
    expect(rights(Widget, { owns: [ConfigMap], finalizer: { name: 'a.io/b', cleanup() {} } })).toEqual([
      'patch widgets/status',
      'patch widgets',
      'update widgets/finalizers',
      'create,patch configmaps',
    ]);
  });
});

describe.concurrent('Events', () => {
  async function recording(context) {
    const { admin, proxy, namespace, writes, key } = await cluster(context);
    const { telemetry, components, lines } = createRecorder();
    const clock = createManualClock();
    const client = createClient({ kubeconfig: proxy.kubeconfig });
    context.onTestFinished(client.close);
    const recorder = createEventRecorder({ client, name: 'shop', telemetry: { ...telemetry, clock } });
    const about = (metadata) => recorder.about({ apiVersion: 'v1', kind: 'Thing', metadata });
    const stored = async () => (await admin.list(KubeEvent, { namespace })).items;
    const counts = async () => (await stored()).map(({ series }) => series?.count ?? 1);
    const state = () => components.get('recorder:events');
    return { admin, proxy, writes, key, lines, clock, recorder, about, events: about(key()), stored, counts, state };
  }

  it('name the reconciled object, and neither hold up nor fail its pass', async (context) => {
    const { expect } = context;
    const { start, create, proxy, admin, namespace } = await cluster(context);
    const { uid } = (await create()).metadata;
    const held = proxy.holdRequest({ path: '/events', times: 1 });
    const run = await start({ reconcile: (_, { events }) => events.warning('Wet', 'still drying') });
    await held.hit;
    await run.settle();
    held.release();
    await expect
      .poll(async () => (await admin.list(KubeEvent, { namespace })).items)
      .toMatchObject([
        { type: 'Warning', reason: 'Wet', note: 'still drying', reportingController: 'shop', regarding: { uid } },
      ]);
    proxy.inject({ path: '/events' }, { status: 403 });
    await run.again();
    await expect.poll(() => run.components.get('recorder:events').state).toBe('degraded');
    expect(run.errors()).toEqual([]);
  });

  it('fold into a series, whose count is sent once a minute and which ends after six idle ones', async (context) => {
    const { expect } = context;
    const { events, counts, clock, writes, recorder } = await recording(context);
    const repeat = (times) => Array.from({ length: times }, () => events.normal('Seen', 'again'));
    repeat(2);
    await expect.poll(counts).toEqual([2]);
    repeat(98);
    await clock.advance(59_999);
    expect(writes()).toHaveLength(2);
    await clock.advance(1);
    await expect.poll(counts).toEqual([100]);
    await clock.advance(6 * 60_000);
    repeat(1);
    await recorder.stop();
    expect([(await counts()).sort(), writes().length, clock.timers]).toEqual([[1, 100], 4, 0]);
  });

  it('are made again when the server has expired them, and counted in full at the stop', async (context) => {
    const { events, counts, stored, admin, recorder } = await recording(context);
    for (let count = 0; count < 2; count++) events.normal('Seen', 'again');
    await context.expect.poll(counts).toEqual([2]);
    await admin.delete(KubeEvent, (await stored())[0].metadata);
    events.normal('Seen', 'again');
    await recorder.stop();
    context.expect(await counts()).toEqual([3]);
  });

  it.for([
    ['the server was down', (proxy, match) => proxy.inject(match, { status: 503 })],
    ['the reply was lost', (proxy, match) => proxy.dropReply(match)],
  ])('are stored once, a minute later, if %s', async ([, fault], context) => {
    const { expect } = context;
    const { events, counts, proxy, clock, state } = await recording(context);
    const failing = fault(proxy, { path: '/events' });
    events.normal('Seen', 'once');
    await expect.poll(() => state()?.state).toBe('degraded');
    failing.clear();
    await clock.advance(60_000);
    await expect.poll(() => state().state).toBe('running');
    expect(await counts()).toEqual([1]);
  });

  it('are sent again after a refusal only if they recur', async (context) => {
    const { expect } = context;
    const { events, stored, proxy, clock, recorder, writes, state } = await recording(context);
    proxy.inject({ path: '/events', times: 2 }, { status: 403 });
    events.normal('Single', '');
    for (let count = 0; count < 2; count++) events.normal('Recurring', '');
    await expect.poll(() => [writes().length, state()?.state]).toEqual([2, 'degraded']);
    events.normal('Recurring', '');
    await clock.advance(60_000);
    await recorder.stop();
    expect(await stored()).toMatchObject([{ reason: 'Recurring', series: { count: 3 } }]);
  });

  it('fit the limits of the server, whatever the name and the note', async (context) => {
    const { about, key, stored, recorder, admin } = await recording(context);
    about(key(`system:${'X'.repeat(240)}`)).warning('R'.repeat(200), `x${'😀'.repeat(400)}`);
    about({ name: 'cluster-scoped' }).normal('Seen', '');
    await recorder.stop();
    context.expect(await stored()).toMatchObject([{ reason: 'R'.repeat(128), note: `x${'😀'.repeat(255)}` }]);
    const { items } = await admin.list(KubeEvent, { namespace: 'default' });
    context.expect(items.map(({ regarding }) => regarding.name)).toContain('cluster-scoped');
  });

  it('are dropped, and say so, past 1,000 waiting, and hold up a stop for 2 s at most', async (context) => {
    const { expect } = context;
    const { events, proxy, clock, recorder, state, writes } = await recording(context);
    const hole = proxy.blackHole({ path: '/events' });
    for (let index = 0; index < 1_100; index++) events.normal('Seen', String(index));
    await hole.hit;
    expect(state().error.message).toBe('1000 Events are waiting, so new ones are dropped');
    const stopping = recorder.stop();
    await clock.advance(2_000);
    await stopping;
    expect([state().state, writes().length, clock.timers]).toEqual(['stopped', 1, 0]);
  });
});
