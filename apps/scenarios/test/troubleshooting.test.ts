import { AsyncLocalStorage } from 'node:async_hooks';
import { ConfigMap, Deployment, Lease, requeueAfter } from '@keelson/manager';
import { Registry } from 'prom-client';
import { expect, it } from 'vitest';
import { Shop, startTroubledOperator, VALUE } from './support/incidents.js';

const until = (story, name, expected) => expect.poll(() => story(name)).toMatchObject(expected);

it("names and slows a hot loop, through others' status changes, until something else changes", async () => {
  const { operator, create, story, key, lines, scrape, trigger } = await startTroubledOperator();
  await create('loop');
  const hotLoop = {
    key: 'test/loop',
    object: 'Deployment test/loop',
    paths: ['spec.template.metadata.annotations.stamp'],
  };
  let replicas = 0;
  await expect
    .poll(async () => {
      await operator.client.patch(
        Deployment,
        key('loop'),
        { status: { replicas: ++replicas } },
        { subresource: 'status' },
      );
      return story('loop');
    })
    .toMatchObject({ hotLoop });
  await expect.poll(async () => (await story('loop')).nextPassInMs).toBeGreaterThan(0);
  const told = await story('loop');
  expect(told.passes[0].reasons).toEqual(['child Deployment test/loop']);
  expect(JSON.stringify(told)).not.toContain(VALUE);
  expect(operator.manager.status.snapshot().components.at(-1)).toMatchObject({
    details: { hotLoops: [hotLoop] },
  });
  expect(await scrape()).toContain('keelson_controller_hot_loops{controller="shops"} 1');
  expect(lines.filter(({ level }) => level === 'warn')).toMatchObject([hotLoop]);
  await expect(operator.settled()).rejects.toThrow('is in a hot loop');
  await expect
    .poll(() => (trigger('loop'), operator.manager.status.explain('shops', 'test/loop').then(({ hotLoop }) => hotLoop)))
    .toBeUndefined();
});

it('reports nothing of objects that are merely busy', async () => {
  let steps = 0;
  const { operator, create, key, lines, story } = await startTroubledOperator({
    async reconcile({ metadata: { name }, spec }, { apply, status }) {
      status.set({ at: performance.now() });
      await apply(ConfigMap, { data: { step: String(name === 'edited' ? spec.size : Math.min(++steps, 120)) } });
      if (name === 'stepping' && steps < 120) return requeueAfter(0);
    },
  });
  await Promise.all([create('edited', { size: 0 }), create('stepping')]);
  for (let size = 1; size <= 120; size++) {
    await operator.client.patch(Shop, key('edited'), { spec: { size } });
    await expect
      .poll(async () => (await operator.client.get(ConfigMap, key('edited'))).data.step, { interval: 1 })
      .toBe(String(size));
  }
  await operator.settled();
  expect([lines.filter(({ level }) => level === 'warn'), (await story('edited')).state]).toEqual([[], 'idle']);
});

it('names a fight and the other writer, and goes on putting the field back', async () => {
  const { create, fight, story, lines, scrape } = await startTroubledOperator();
  await create('fight');
  await fight(3);
  expect(await story('fight')).not.toHaveProperty('fights');
  await fight(6);
  const fights = [{ key: 'test/fight', object: 'ConfigMap test/fight', paths: ['data.colour'], manager: 'painter' }];
  expect([(await story('fight')).fights, lines.filter(({ level }) => level === 'warn')]).toMatchObject([
    fights,
    fights,
  ]);
  expect(await scrape()).toContain('keelson_controller_fights{controller="shops"} 1');
});

it('tells where each object stands and why, and quotes no value', async () => {
  const { operator, create, story, key, scrape, url } = await startTroubledOperator();
  const expected = {
    fine: { state: 'idle', passes: [{ reasons: ['change'], writes: ['patch Shop test/fine'] }] },
    slow: { state: 'waiting', message: expect.stringMatching(/^Deployment test\/slow is not ready: /) },
    invalid: { state: 'invalid', message: expect.stringContaining('spec.size') },
    forbidden: {
      state: 'backing-off',
      message: expect.stringMatching(/^reconcile failed: .*cannot get resource "secrets"/),
    },
    refused: { state: 'backing-off', message: 'reconcile failed: the server answered 422 about metadata.labels' },
    hopeless: { state: 'given-up', attempts: 1 },
    paused: { state: 'paused' },
    foreign: { state: 'filtered-out' },
    stuck: {
      state: 'backing-off',
      deletion: { finalizers: ['example.com/close'] },
      message: expect.stringMatching(/^cleanup failed/),
    },
  };
  for (const name of Object.keys(expected)) await create(name, name === 'invalid' ? { size: VALUE } : {});
  await expect.poll(async () => (await operator.client.get(Shop, key('stuck'))).metadata.finalizers).toBeDefined();
  await operator.client.delete(Shop, key('stuck'));
  for (const [name, standing] of Object.entries({ ...expected, absent: { state: 'unknown' } })) {
    await until(story, name, standing);
    expect(JSON.stringify(await story(name)), name).not.toContain(VALUE);
  }
  await until(story, 'forbidden', {
    nextPassInMs: expect.any(Number),
    passes: expect.arrayContaining([expect.objectContaining({ reasons: ['retry'], step: 'reconcile' })]),
  });
  expect(await scrape()).toMatch(/failing_keys\{controller="shops"\} 5\n[^]*given_up_keys\{controller="shops"\} 2\n/);

  const ask = async (query, headers?) => (await fetch(url(`/statusz?${query}`), { headers })).status;
  const fromAfar = { 'x-forwarded-for': '192.0.2.1' };
  expect([
    await ask('controller=shops&key=test/fine', fromAfar),
    await ask('controller=shop&key=a'),
    await ask('key=a'),
  ]).toEqual([403, 404, 400]);
});

it('gives each pass its reasons, in its log too, and runs it in the async context of the start', async () => {
  const storage = new AsyncLocalStorage();
  const passes = [];
  const reconcile = async ({ spec }, { reasons, apply, log }) => {
    passes.push([
      ...reasons.map(({ type, kind, namespace, name }) => `${type} ${kind} ${namespace}/${name}`),
      storage.getStore(),
    ]);
    log.info('hello');
    await apply(ConfigMap, {});
    if (spec.wait && reasons[0].type !== 'timer') return requeueAfter(1);
  };
  const { operator, create, trigger, key, lines } = await storage.run('start', () =>
    startTroubledOperator({ reconcile }),
  );
  const steps = [
    () => create('a'),
    () => storage.run('a request', () => trigger('a')),
    () => operator.client.patch(Shop, key('a'), { spec: { wait: true } }),
  ];
  for (const step of steps) await Promise.resolve(step()).then(() => operator.settled());
  const reasons = ['change Shop', 'child ConfigMap', 'trigger Shop', 'change Shop', 'timer Shop'];
  expect(passes).toEqual(reasons.map((reason) => [`${reason} test/a`, 'start']));
  expect(lines.filter(({ msg }) => msg === 'hello')[1].reasons).toEqual(['child ConfigMap test/a']);
  await operator.restart();
  expect(passes[5][0]).toBe('term Shop test/a');
});

it('says why the last term ended, and as a standby names the leader', async () => {
  const { operator, story } = await startTroubledOperator();
  const { term } = operator.manager.status.snapshot();
  await operator.client.patch(
    Lease,
    { namespace: 'shops-system', name: 'shops' },
    { spec: { holderIdentity: 'pod-2' } },
  );
  await until(story, 'a', { state: 'standby', holder: 'pod-2' });
  expect(operator.manager.status.snapshot().lastTerm).toMatchObject({
    number: term,
    reason: 'usurped',
    message: expect.stringContaining('pod-2'),
  });
});

it('names the work that stalled the event loop, and shows the build', async () => {
  const leaderElection = { leaseDurationMs: 15_000, renewDeadlineMs: 10_000, retryPeriodMs: 8_000 };
  const reconcile = () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1_600);
  const { operator, create, lines, scrape } = await startTroubledOperator({ settings: { leaderElection }, reconcile });
  await create('heavy');
  await expect.poll(() => lines.flatMap(({ work = [] }) => work)).toContain('reconcile shops test/heavy');
  const { eventLoop, build } = operator.manager.status.snapshot();
  expect([eventLoop.lagMs >= 1_000, build]).toEqual([
    true,
    { version: '1.4.2', keelson: expect.any(String), node: process.versions.node },
  ]);
  expect(await scrape()).toMatch(/keelson_build_info\{version="1.4.2"[^]*keelson_event_loop_lag_seconds [1-9]/);
});

it("puts its series into a service's own registry, later ones too", async () => {
  const { operator } = await startTroubledOperator();
  const registry = new Registry();
  const undo = operator.manager.metrics.exportTo(registry);
  const late = operator.manager.metrics.counter({ name: 'late_total', help: 'Added later.' });
  expect(await registry.metrics()).toMatch(/keelson_component_state[^]*workqueue_depth[^]*late_total 0/);
  late.remove();
  expect(await registry.metrics()).not.toMatch(/late_total|process_/);
  undo();
  expect(registry.getMetricsAsArray()).toEqual([]);
});
