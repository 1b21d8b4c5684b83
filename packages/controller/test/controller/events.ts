import { ConfigMap, createClient, KubeEvent, Secret } from '@keelson/client';
import { createManualClock } from '@keelson/lifecycle';
import { describe, it } from 'vitest';
import { cluster, Widget } from '../operator.js';
import { createRecorder } from '../recorder.js';
import { createEventRecorder } from '../../src/index.js';

describe.concurrent('Events', () => {
  async function recording(context, name = 'shop') {
    const { admin, proxy, namespace, key } = await cluster(context);
    const writes = () => proxy.requests.filter(({ method }) => method !== 'GET');
    const { telemetry, components, lines } = createRecorder();
    const clock = createManualClock();
    const client = createClient({ kubeconfig: proxy.kubeconfig });
    context.onTestFinished(client.close);
    const recorder = createEventRecorder({ client, name, telemetry: { ...telemetry, clock } });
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

  it('are bounded for one object whose notes all differ, and the rest are counted', async (context) => {
    const { expect } = context;
    const { events, stored, clock } = await recording(context);
    for (let id = 0; id < 200; id++) events.warning('Refused', `request ${id}`);
    events.normal('Seen', 'warnings take no room from this');
    await clock.advance(60_000);
    const tally = async () => (await stored()).map(({ reason, series }) => `${reason} ${series?.count ?? 1}`).sort();
    await expect.poll(tally).toEqual([...Array(20).fill('Refused 1'), 'Seen 1', 'TooManyEvents 180']);
  });

  it('show for a metadata-only object, and for an operator with any name', async (context) => {
    const { admin, key, recorder, stored } = await recording(context, 'My Operator');
    await admin.create(ConfigMap, { metadata: key() });
    recorder.about(await admin.get(ConfigMap, key(), { metadataOnly: true })).normal('Seen', '');
    await recorder.stop();
    context
      .expect(await stored())
      .toMatchObject([{ reportingController: 'My-Operator', regarding: { apiVersion: 'v1', kind: 'ConfigMap' } }]);
  });

  it('are dropped, and say so, past 12,000 waiting, and hold up a stop for 2 s at most', async (context) => {
    const { expect } = context;
    const { about, key, proxy, clock, recorder, state, writes } = await recording(context);
    const hole = proxy.blackHole({ path: '/events' });
    for (let index = 0; index < 12_100; index++) about(key(`o${index}`)).normal('Seen', '');
    await hole.hit;
    expect(state().error.message).toBe('12000 Events are waiting, so new ones are dropped');
    const stopping = recorder.stop();
    await clock.advance(2_000);
    await stopping;
    expect([state().state, writes().length, clock.timers]).toEqual(['stopped', 1, 0]);
  });
});

describe.concurrent('a pass that keeps failing', () => {
  it("tells the object's owner the step, once, and leaves the author's text to the log", async (context) => {
    const { expect } = context;
    const { start, create, events } = await cluster(context);
    await create();
    const run = await start({ reconcile: () => Promise.reject(new Error('password=hunter2')) });
    await expect.poll(() => run.passes.length).toBeGreaterThan(6);
    await run.stop();
    expect(await events()).toEqual(["Warning ReconcileFailed: reconcile failed: the operator's log has the cause"]);
  });

  it("names a step of the runtime's own, with its cause", async (context) => {
    const { start, create, events, proxy } = await cluster(context);
    proxy.inject({ method: 'PATCH', path: '/widgets' }, { status: 403 });
    await create();
    await start({ finalizer: { name: 'example.com/cleanup', cleanup() {} } }, Widget);
    await context.expect
      .poll(events)
      .toEqual([context.expect.stringMatching(/adding the finalizer failed: .*widgets/)]);
  });

  it('never repeats what was thrown about a Secret', async (context) => {
    const { expect } = context;
    const { start, admin, key, events } = await cluster(context);
    await admin.create(Secret, { metadata: key(), stringData: { config: 'hunter2' } });
    const run = await start({ reconcile: ({ data }) => JSON.parse(atob(data.config)) }, Secret);
    await expect.poll(events).toHaveLength(1);
    const told = JSON.stringify([run.controller.details(), await events(), run.errors().map(({ err }) => err.stack)]);
    expect(told).toContain('SyntaxError');
    expect(told).not.toContain('hunter2');
  });
});
