import { ConfigMap, Deployment, Job, Secret } from '@keelson/client';
import { describe, it } from 'vitest';
import { z } from 'zod';
import { generationChanged, requeueAfter, TerminalError } from '../../src/index.js';
import { cluster, crdOf, failures, kindOf, useCrds, Widget } from '../operator.js';
import { deployment, failedJob, job, rolledOut } from '../workloads.js';

const Gadget = kindOf('Gadget');
/** Only one test may use it, as that changes its CRD while the others run. */
const Gizmo = kindOf('Gizmo');
const open = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
const crdWith = (kind, status) => crdOf(kind, { ...open, properties: { status: { ...open, ...status } } });
useCrds(crdWith(Gadget, {}), crdWith(Gizmo, {}));

/** The true conditions, as `Type Reason`. */
const verdictOf = ({ status }) =>
  (status?.conditions ?? [])
    .filter((each) => each.status === 'True')
    .map(({ type, reason }) => `${type} ${reason}`)
    .join();

describe.concurrent('apply', () => {
  it('with once, makes a child whenever it is absent and never changes it', async (context) => {
    const { expect } = context;
    const { start, create, read, admin, key, writes } = await cluster(context);
    await create();
    let count = 0;
    const seen = [];
    const reconcile = async (_, { apply }) =>
      void seen.push(atob((await apply(Secret, { stringData: { word: `${++count}` } }, { once: true })).data.word));
    const run = await start({ owns: [Secret], reconcile });
    await run.settle().then(() => run.again());
    expect([new Set(seen), writes()]).toEqual([new Set(['1']), ['PATCH secrets/a']]);
    await admin.patch(Secret, key(), { stringData: { word: 'rotated' }, metadata: { ownerReferences: null } });
    await expect.poll(async () => (await read(Secret)).metadata.ownerReferences).toHaveLength(1);
    await run.settle();
    expect(seen.at(-1)).toBe('rotated');
    await admin.delete(Secret, key());
    await expect.poll(() => read(Secret)).toBeDefined();
  });

  it("with once, takes a user's own object only if told to adopt, and keeps its data", async (context) => {
    const { expect } = context;
    const { start, create, edit, read, admin, key } = await cluster(context);
    await admin.create(ConfigMap, { metadata: key(), data: { a: 'theirs' } });
    await create();
    const reconcile = ({ spec }, { apply }) => apply(ConfigMap, { data: { a: 'ours' } }, { once: true, ...spec });
    const run = await start({ owns: [ConfigMap], reconcile });
    await expect.poll(failures(run)).toEqual([expect.stringContaining('adopt: true')]);
    await edit({ spec: { adopt: true } }).then(run.settle);
    expect(await read(ConfigMap)).toMatchObject({
      data: { a: 'theirs' },
      metadata: { ownerReferences: [{ name: 'a' }] },
    });
  });

  it.for([{}, { once: true }])(
    'with retain, owns by annotation, and can be turned on and off: %o',
    async (more, context) => {
      const { expect } = context;
      const { start, create, edit, read, admin, key } = await cluster(context);
      const { metadata } = await create();
      let found;
      const reconcile = async ({ spec: { retain } }, { apply, children }) => {
        await apply(ConfigMap, { data: { a: '1' } }, { retain, ...more });
        found = children(ConfigMap).map((child) => child.metadata.name);
      };
      const run = await start({ owns: [ConfigMap], reconcile });
      const ownership = async () => {
        const { ownerReferences, annotations } = (await read(ConfigMap)).metadata;
        return [ownerReferences?.[0].uid, JSON.parse(annotations['keelson.dev/owner'] ?? null)];
      };
      await run.settle();
      await edit({ spec: { retain: true } }).then(run.settle);
      const reference = { apiVersion: 'example.com/v1', kind: 'Widget', name: 'a', uid: metadata.uid };
      expect([await ownership(), found]).toEqual([[undefined, reference], ['a']]);
      await admin.delete(ConfigMap, key());
      await expect.poll(() => read(ConfigMap)).toBeDefined();
      await edit({ spec: { retain: false } }).then(run.settle);
      expect(await ownership()).toEqual([metadata.uid, null]);
    },
  );

  it('with retain, gives the child to a namesake owner and to no other', async (context) => {
    const { expect } = context;
    const { start, create, read, admin, key } = await cluster(context);
    await create();
    const reconcile = (_, { apply }) => apply(ConfigMap, { metadata: { name: 'data' } }, { retain: true, adopt: true });
    const run = await start({ owns: [ConfigMap], reconcile });
    await run.settle();
    await admin.delete(Widget, key());
    await create('b');
    await expect.poll(failures(run)).toEqual([expect.stringContaining('belongs to Widget "a"')]);
    const { metadata } = await create('a');
    await expect
      .poll(async () => (await read(ConfigMap, 'data')).metadata.annotations['keelson.dev/owner'])
      .toContain(metadata.uid);
  });

  it("with keep, leaves an autoscaler's value, also when something else changes", async (context) => {
    const { expect } = context;
    const { start, create, edit, read, admin, key, writes } = await cluster(context);
    await create();
    const reconcile = ({ spec }, { apply }) => apply(Deployment, deployment(spec.image), { keep: ['spec.replicas'] });
    const run = await start({ owns: [Deployment], reconcile });
    await run.settle();
    await admin.patch(Deployment, key(), { spec: { replicas: 7 } });
    await expect.poll(() => run.informers[1].get(key()).spec.replicas).toBe(7);
    await run.settle();
    expect(writes()).toHaveLength(1);
    await edit({ spec: { image: 'new' } }).then(run.settle);
    expect((await read(Deployment)).spec).toMatchObject({ replicas: 7, template: deployment('new').spec.template });
  });
});

describe.concurrent('read', () => {
  it('wakes the reader when the object comes, changes and goes, and fetches no other', async (context) => {
    const { expect } = context;
    const { start, create, admin, key, proxy } = await cluster(context);
    await admin.create(Secret, { metadata: key('unrelated'), stringData: { word: 'private' } });
    await create();
    let word = null;
    const reconcile = async (_, { read }) => void (word = (await read(Secret, { name: 'login' }))?.data.word);
    const run = await start({ reads: [Secret], reconcile });
    await expect.poll(() => word).toBeUndefined();
    await admin.create(Secret, { metadata: key('login'), stringData: { word: 'one' } });
    await expect.poll(() => word).toBe(btoa('one'));
    await admin.patch(Secret, key('login'), { stringData: { word: 'two' } });
    await expect.poll(() => word).toBe(btoa('two'));
    await run.again();
    await admin.delete(Secret, key('login'));
    await expect.poll(() => word).toBeUndefined();
    expect(proxy.requests.filter(({ path }) => /secrets.*(login|unrelated)/.test(path))).toHaveLength(2);
    expect(Object.keys(run.informers[1].get(key('unrelated')))).toEqual(['apiVersion', 'kind', 'metadata']);
  });

  it('stops waking an owner that no longer reads the object', async (context) => {
    const { start, create, edit, admin, key } = await cluster(context);
    await create('a', { name: 'one' });
    const run = await start({ reads: [ConfigMap], reconcile: ({ spec }, { read }) => read(ConfigMap, spec) });
    await run.settle();
    await edit({ spec: { name: 'two' } }).then(run.settle);
    await admin.create(ConfigMap, { metadata: key('one') });
    await context.expect.poll(() => run.informers[1].list()).toHaveLength(1);
    await run.settle();
    context.expect(run.passes).toHaveLength(2);
  });

  it.for([
    ['reads', ({ read }) => read(Secret, { name: 'x' })],
    ['owns', ({ children }) => children(Secret)],
    ['owns', async ({ apply, requireReady }) => requireReady(await apply(Job, job()))],
  ])('like children and requireReady, names the missing declaration: %#', async ([option, call], context) => {
    const { start, create } = await cluster(context);
    await create();
    const run = await start({ reconcile: (_, tools) => call(tools) });
    await context.expect
      .poll(failures(run))
      .toEqual([context.expect.stringContaining(`in the controller's ${option}`)]);
  });
});

describe.concurrent('standardStatus', () => {
  it('is ready only while the child is, even behind a filter, and if the wait is caught', async (context) => {
    const { expect } = context;
    const { start, create, edit, read, admin, key } = await cluster(context);
    await create();
    const reconcile = async ({ spec }, { apply, requireReady, status }) => {
      status.condition('Ready', true, 'Hasty');
      await status.flush();
      await apply(Deployment, deployment(spec.image))
        .then(requireReady)
        .catch(() => {});
    };
    const run = await start({
      standardStatus: true,
      owns: [{ resource: Deployment, filter: generationChanged }],
      reconcile,
    });
    await run.settle();
    expect(verdictOf(await read())).toBe('Reconciling WaitingForChild');
    await admin.patch(Deployment, key(), rolledOut(await read(Deployment)), { subresource: 'status' });
    await expect.poll(async () => verdictOf(await read())).toBe('Ready Hasty');
    await edit({ spec: { image: 'new' } }).then(run.settle);
    expect([verdictOf(await read()), (await read()).status.observedGeneration, run.errors()]).toEqual([
      'Reconciling WaitingForChild',
      2,
      [],
    ]);
  });

  const fail = (error) => () => Promise.reject(error);
  it.for([
    ['Ready Reconciled', () => {}],
    ['Ready Reconciled', () => requeueAfter(60_000)],
    ['', (_, { status }) => status.condition('Ready', false, 'Warming')],
    ['Reconciling ReconcileFailed', fail(new Error('hunter2'))],
    [
      'Reconciling ReconcileTimeout',
      (_, { signal }) => new Promise((end) => signal.addEventListener('abort', end)),
      { timeoutMs: 1_000 },
    ],
    ['Stalled TerminalError', fail(new TerminalError('no such plan'))],
  ])('says "%s" of pass %#', async ([verdict, reconcile, options], context) => {
    const { expect } = context;
    const { start, create, read } = await cluster(context);
    await create();
    await start({ standardStatus: true, reconcile, ...options });
    await expect.poll(async () => (await read()).status?.observedGeneration).toBe(1);
    expect(verdictOf(await read())).toBe(verdict);
    expect(JSON.stringify(await read())).not.toContain('hunter2');
  });

  it('is stalled by a failed Job, and by an invalid spec', async (context) => {
    const { expect } = context;
    const { start, create, edit, read, admin, key } = await cluster(context);
    await create();
    const reconcile = async (_, { apply, requireReady }) => requireReady(await apply(Job, job()));
    const Strict = kindOf('Widget', { spec: z.object({ size: z.int().optional(), mark: z.int().optional() }) });
    await (await start({ standardStatus: true, owns: [Job], reconcile }, Strict)).settle();
    await admin.patch(Job, key(), failedJob(), { subresource: 'status' });
    await expect.poll(async () => verdictOf(await read())).toBe('Stalled ChildFailed');
    await edit({ spec: { size: 'big' } });
    await expect.poll(async () => verdictOf(await read())).toBe('Stalled InvalidObject');
  });

  it('waits for a custom child that has yet to get a status', async (context) => {
    const { start, create, read } = await cluster(context);
    await create();
    const reconcile = async (_, { apply, requireReady }) => requireReady(await apply(Gadget, { spec: {} }));
    await (await start({ standardStatus: true, owns: [Gadget], reconcile })).settle();
    context.expect((await read()).status.conditions[0].message).toMatch(/^Gadget .* has no Ready condition yet/);
  });

  it('does not advance the generation at a flush, nor while paused', async (context) => {
    const { expect } = context;
    const { start, create, edit, read } = await cluster(context);
    await create();
    const flushed = [];
    const reconcile = async ({ metadata }, { status }) => {
      status.set({ step: metadata.generation });
      await status.flush();
      flushed.push((await read()).status.observedGeneration);
    };
    const run = await start({ standardStatus: true, paused: ({ spec }) => spec.paused, reconcile });
    await run.settle();
    await edit({ spec: { paused: true } }).then(run.settle);
    expect((await read()).status.observedGeneration).toBe(1);
    await edit({ spec: { paused: false } }).then(run.settle);
    expect([flushed, (await read()).status.observedGeneration]).toEqual([[undefined, 1], 3]);
  });

  it('keeps the finalizer, and says Reconciling, while a clean-up waits for a child', async (context) => {
    const { expect } = context;
    const { start, create, read, admin, key } = await cluster(context);
    await create();
    const cleanup = async (_, { apply, requireReady }) => requireReady(await apply(Deployment, deployment()));
    const run = await start({ standardStatus: true, owns: [Deployment], finalizer: { name: 'a.io/b', cleanup } });
    await run.settle();
    await admin.delete(Widget, key()).then(run.settle);
    expect(verdictOf(await read())).toBe('Reconciling WaitingForChild');
    await admin.patch(Deployment, key(), rolledOut(await read(Deployment)), { subresource: 'status' });
    await expect.poll(() => read()).toBeUndefined();
  });

  it("is degraded until the installed CRD has the status's default", async (context) => {
    const { expect } = context;
    const { start, plane } = await cluster(context);
    const run = await start({ standardStatus: true }, Gizmo);
    const state = () => JSON.stringify(run.components.get('gizmos'), ['state', 'reason', 'error']);
    await expect.poll(state).toMatch(/degraded.*OutdatedCRD/);
    await plane.installCrds(crdWith(Gizmo, { default: { observedGeneration: -1 } }));
    await expect.poll(state).not.toMatch(/degraded/);
  });
});

describe.concurrent('a controller', () => {
  function selecting(options?) {
    const cleaned = [];
    const finalizer = { name: 'a.io/b', cleanup: ({ metadata }) => void cleaned.push(metadata.name) };
    return { cleaned, options: { select: ({ spec }) => spec.class === 'ours', finalizer, ...options } };
  }

  it('destroys nothing when an object stops matching select, and cleans up when it is deleted', async (context) => {
    const { expect } = context;
    const { start, create, edit, read, admin, key } = await cluster(context);
    const { cleaned, options } = selecting();
    await Promise.all([create('a', { class: 'ours' }), create('b', { class: 'theirs' })]);
    const run = await start(options);
    await run.settle();
    await edit({ spec: { class: 'theirs' } }).then(run.settle);
    expect([run.passes.length, cleaned, (await read()).metadata.finalizers]).toEqual([1, [], ['a.io/b']]);
    await Promise.all([admin.delete(Widget, key()), admin.delete(Widget, key('b'))]).then(run.settle);
    expect([cleaned, await read()]).toEqual([['a'], undefined]);
  });

  it('with release, lets go at once, also of what stopped matching while it was down', async (context) => {
    const { expect } = context;
    const { start, create, edit, read } = await cluster(context);
    const { cleaned, options } = selecting({ release: true });
    await Promise.all(['a', 'b'].map((name) => create(name, { class: 'ours' })));
    const first = await start(options);
    await first.settle();
    await edit({ spec: { class: 'theirs' } })
      .then(first.settle)
      .then(first.stop);
    await edit({ spec: { class: 'theirs' } }, 'b');
    const second = await start(options);
    await second.settle();
    expect([cleaned, (await read()).metadata.finalizers, (await read(Widget, 'b')).metadata.finalizers]).toEqual([
      ['a', 'b'],
      undefined,
      undefined,
    ]);
    await edit({ spec: { class: 'ours' } }).then(second.settle);
    expect((await read()).metadata.finalizers).toEqual(['a.io/b']);
  });

  it('with release, lets go of an object that leaves its label selector', async (context) => {
    const { start, create, edit, read } = await cluster(context);
    const { cleaned, options } = selecting({ release: true, select: undefined, labelSelector: { class: 'ours' } });
    await create('a', {}, { labels: { class: 'ours' } });
    await (await start(options)).settle();
    await edit({ metadata: { labels: null } });
    await context.expect.poll(async () => [(await read()).metadata.finalizers, cleaned]).toEqual([undefined, ['a']]);
  });

  it('keeps the finalizer of a paused object, and cleans up when it is resumed', async (context) => {
    const { expect } = context;
    const { start, create, edit, read, admin, key } = await cluster(context);
    const paused = ({ metadata }) => metadata.annotations?.paused === 'yes';
    const { cleaned, options } = selecting({ paused, filter: generationChanged });
    await create('a', { class: 'ours' });
    const run = await start(options);
    await run.settle();
    await edit({ metadata: { annotations: { paused: 'yes' } } });
    await admin.delete(Widget, key()).then(run.settle);
    expect([run.passes.length, cleaned]).toEqual([1, []]);
    await edit({ metadata: { annotations: null } }).then(run.settle);
    expect([await read(), cleaned]).toEqual([undefined, ['a']]);
  });

  it.for([{ metadataOnly: true }, { transform: ({ apiVersion, kind, metadata }) => ({ apiVersion, kind, metadata }) }])(
    "keeps others' conditions in a status that it does not cache: %o",
    async (options, context) => {
      const { expect } = context;
      const { start, create, read, admin, key } = await cluster(context);
      await create();
      const conditions = ['Theirs', 'Obsolete'].map((type) => ({ type, status: 'True', reason: 'Set' }));
      await admin.patch(Widget, key(), { status: { conditions } }, { subresource: 'status' });
      const reconcile = (_, { status }) => status.removeCondition('Obsolete');
      const run = await start({ ...options, standardStatus: true, reconcile });
      await expect.poll(async () => verdictOf(await read())).toBe('Theirs Set,Ready Reconciled');
      expect(run.passes[0]).not.toHaveProperty('spec');
    },
  );
});
