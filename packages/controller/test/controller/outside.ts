import { ClusterRole, ConfigMap, Secret } from '@keelson/client';
import { describe, it, vi } from 'vitest';
import { generationChanged, RetryAfterError } from '../../src/index.js';
import { cluster, crdOf, failures, kindOf, useCrds, Widget } from '../operator.js';

const Strict = kindOf('Strict');
const open = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
useCrds(crdOf(Strict, { type: 'object', properties: { spec: open, status: { type: 'object' } } }));

const finalizer = { name: 'example.com/thing', cleanup() {} };
/** A controller that makes one thing, and the ids that its passes and clean-ups have got. */
function making(options, more = {}) {
  const ids = [];
  const { find, settleMs } = options;
  const cleanup = async (_, { createdId }) => void ids.push(`cleanup ${await createdId('thing', { find, settleMs })}`);
  const reconcile = async (_, { createOnce }) => void ids.push(await createOnce('thing', options));
  return { ids, controller: { standardStatus: true, finalizer: { ...finalizer, cleanup }, reconcile, ...more } };
}
const conditionOf = (read, type) => async () => (await read()).status?.conditions?.find((each) => each.type === type);
const isStatusWrite = ({ method, path }) => method === 'PATCH' && path.includes('/a/status');

describe.concurrent('createOnce', () => {
  it.for([{}, { transform: ({ metadata: { annotations: _a, ...metadata }, spec }) => ({ metadata, spec }) }])(
    'stores the id whatever changes during the create: %o',
    async (more, context) => {
      const { expect } = context;
      const { start, create, edit, read, admin, key, writes } = await cluster(context);
      const make = vi.fn(async () => {
        await edit({ metadata: { labels: { edited: 'yes' } } });
        await admin.patch(Widget, key(), { status: { theirs: 1 } }, { subresource: 'status' });
        return 'id-1';
      });
      const { ids, controller } = making({ create: make }, more);
      await create();
      await start(controller).then((run) => run.settle().then(run.stop));
      const written = writes().length;
      await (await start(controller)).settle();
      const { token } = make.mock.calls[0][0];
      expect([make.mock.calls.length, new Set(ids), writes().length]).toEqual([1, new Set(['id-1']), written]);
      const { metadata, status } = await read();
      expect(status).toMatchObject({ theirs: 1, createdOnce: { thing: { token, id: 'id-1' } } });
      expect(metadata.annotations).toEqual({ 'created.keelson.dev/thing': JSON.stringify({ token, id: 'id-1' }) });
    },
  );

  it('reads the records of format 1', async (context) => {
    const { expect } = context;
    const { start, admin } = await cluster(context);
    const annotations = { 'created.keelson.dev/thing': '{"token":"0123456789abaedb2016f7c8b1242b64","id":"unproven"}' };
    await admin.create(Widget, { metadata: { namespace: 'default', name: 'stored', annotations }, spec: {} });
    const { ids, controller } = making({ create: () => 'new', find: () => 'old' }, { namespaces: ['default'] });
    await start(controller);
    await expect.poll(() => ids[0]).toBe('old');
  });

  it('needs no find when only the write of the id fails', async (context) => {
    const { expect } = context;
    const { start, create, proxy } = await cluster(context);
    const make = vi.fn(() => (proxy.reset(isStatusWrite), 'id-1'));
    const { ids, controller } = making({ create: make });
    await create();
    const run = await start(controller);
    await expect.poll(failures(run)).toHaveLength(1);
    proxy.clear();
    await expect.poll(() => ids[0]).toBe('id-1');
    expect(make).toHaveBeenCalledOnce();
  });

  it.for([
    [{ id: 'by-hand' }, 'by-hand'],
    [{ pending: false }, 'second'],
  ])('with no find, is Stalled until a person says %o', async ([answer, id], context) => {
    const { expect } = context;
    const { start, create, read, admin, key } = await cluster(context);
    const make = vi.fn().mockRejectedValueOnce(new Error('timed out')).mockResolvedValue('second');
    const { ids, controller } = making({ create: make }, { filter: generationChanged });
    await create();
    const run = await start(controller);
    await expect
      .poll(conditionOf(read, 'Stalled'))
      .toMatchObject({ status: 'True', message: expect.stringContaining('createdOnce.thing.id') });
    await run.again();
    expect(make).toHaveBeenCalledOnce();
    await admin.patch(Widget, key(), { status: { createdOnce: { thing: answer } } }, { subresource: 'status' });
    await expect.poll(() => ids[0]).toBe(id);
  });

  it('creates again, with the same token, only when find has found nothing for settleMs', async (context) => {
    const { expect } = context;
    const { start, create } = await cluster(context);
    const calls = [];
    const note =
      (call, result) =>
      ({ token }) => (calls.push({ call, token, at: performance.now() }), result());
    const make = vi.fn().mockRejectedValueOnce(new Error('timed out')).mockResolvedValue('second');
    const { ids, controller } = making({
      create: note('create', make),
      find: note('find', () => undefined),
      settleMs: 700,
    });
    await create().then(() => start(controller));
    await expect.poll(() => ids[0]).toBe('second');
    expect(calls.map(({ call }) => call).join()).toMatch(/^create(,find){2,},create$/);
    expect(new Set(calls.map(({ token }) => token)).size).toBe(1);
    expect(calls.at(-2).at - calls[0].at).toBeGreaterThanOrEqual(700);
  });

  it('tries again at once after a refusal', async (context) => {
    const { expect } = context;
    const { start, create } = await cluster(context);
    const make = vi.fn().mockRejectedValueOnce('refused').mockResolvedValue('second');
    const { ids, controller } = making({ create: make, isRefusal: (error) => error === 'refused' });
    await create().then(() => start(controller));
    await expect.poll(() => ids[0]).toBe('second');
  });

  it('keeps a deleted object until a create of unknown outcome has shown', async (context) => {
    const { expect } = context;
    const { start, create, read, admin, key } = await cluster(context);
    const find = vi.fn();
    const { ids, controller } = making({
      create: () => admin.delete(Widget, key()).then(() => Promise.reject(new Error('lost'))),
      find,
    });
    await create().then(() => start(controller));
    await expect.poll(conditionOf(read, 'Reconciling')).toMatchObject({ reason: 'OutcomeUnknown' });
    find.mockReturnValue('late');
    await expect.poll(read).toBeUndefined();
    expect(new Set(ids)).toEqual(new Set(['cleanup late']));
  });

  it('makes each name once when they are asked for side by side', async (context) => {
    const { expect } = context;
    const { start, create, read } = await cluster(context);
    const make = vi.fn(({ token }) => token);
    const reconcile = (_, { createOnce }) => Promise.all([...'aabc'].map((name) => createOnce(name, { create: make })));
    await create();
    await (await start({ standardStatus: true, finalizer, reconcile })).settle();
    expect([make.mock.calls.length, Object.keys((await read()).status.createdOnce)]).toEqual([3, ['a', 'b', 'c']]);
  });

  it.for([
    [Widget, { standardStatus: false }, 'needs standardStatus'],
    [Widget, { finalizer: undefined }, 'needs a finalizer'],
    [Strict, {}, 'did not store status.createdOnce'],
  ])('makes nothing that it could not keep track of: %#', async ([kind, more, message], context) => {
    const { expect } = context;
    const { start, admin, key } = await cluster(context);
    const make = vi.fn();
    await admin.create(kind, { metadata: key(), spec: {} });
    const run = await start(making({ create: make }, more).controller, kind);
    await expect.poll(failures(run)).toEqual([expect.stringContaining(message)]);
    expect(make).not.toHaveBeenCalled();
  });
});

it.concurrent('holds back a whole group for a RetryAfterError, changed or not, and shows it', async (context) => {
  const { expect } = context;
  const { start, create, edit, read } = await cluster(context);
  await create('a', { account: 'x' });
  function reconcile({ metadata }) {
    if (metadata.name === 'a') throw new RetryAfterError('slow down', { afterMs: 600_000 });
  }
  const run = await start({ standardStatus: true, throttleBy: ({ spec }) => spec.account, reconcile });
  await expect.poll(conditionOf(read, 'Reconciling')).toMatchObject({ reason: 'RetryAfter', message: 'slow down' });
  await Promise.all([edit({ spec: { size: 2 } }), create('b', { account: 'x' }), create('c', { account: 'y' })]);
  await run.settle();
  expect([run.passes.map(({ metadata }) => metadata.name), failures(run)()]).toEqual([
    ['a', 'c'],
    [expect.stringContaining('slow down')],
  ]);
  expect(await run.controller.explain(`${run.passes[0].metadata.namespace}/b`)).toMatchObject({ state: 'backing-off' });
  await edit({ spec: { account: 'y' } }, 'b').then(run.settle);
  expect(run.passes.at(-1).metadata.name).toBe('b');
});

describe.concurrent('hold', () => {
  const holding = (cleanup = finalizer.cleanup) => ({
    reads: [{ resource: Secret, hold: true }],
    finalizer: { ...finalizer, cleanup },
    reconcile: async ({ spec }, { read }) => void (await read(Secret, { name: spec.secret }, { hold: true })),
  });
  const heldOf =
    ({ admin, namespace }) =>
    async () =>
      (await admin.list(Secret, { namespace })).items.flatMap(({ metadata }) =>
        metadata.finalizers ? metadata.name : [],
      );

  it('keeps an object until its last owner has been cleaned up, or needs another', async (context) => {
    const { expect } = context;
    const world = await cluster(context);
    const { start, create, edit, read, admin, key } = world;
    for (const name of ['x', 'y']) await admin.create(Secret, { metadata: key(name) });
    for (const name of ['a', 'b', 'c']) await create(name, { secret: name === 'c' ? 'y' : 'x' });
    const seen = [];
    const run = await start(
      holding(async ({ spec }, tools) => void seen.push(Boolean(await tools.read(Secret, { name: spec.secret })))),
    );
    await run.settle();
    expect((await read(Secret, 'x')).metadata.finalizers).toEqual([expect.stringMatching(/^keelson.dev\/hold-\w{8}$/)]);
    await admin.delete(Secret, key('x'));
    await edit({ spec: { secret: 'x' } }, 'c');
    await expect.poll(heldOf(world)).toEqual(['x']);
    for (const name of ['a', 'b', 'c']) await admin.delete(Widget, key(name)).then(run.settle);
    await expect.poll(() => read(Secret, 'x')).toBeUndefined();
    expect(new Set(seen)).toEqual(new Set([true]));
  });

  it('lets go of what an owner that vanished had held, and keeps what an unselected one holds', async (context) => {
    const { expect } = context;
    const world = await cluster(context);
    const { start, create, edit, admin, key } = world;
    for (const name of ['a', 'b']) {
      await admin.create(Secret, { metadata: key(name) });
      await create(name, { secret: name }, { labels: { ours: 'yes' } });
    }
    const options = { ...holding(), labelSelector: { ours: 'yes' } };
    await start(options).then((run) => run.settle().then(run.stop));
    await edit({ metadata: { finalizers: null } }).then(() => admin.delete(Widget, key()));
    await edit({ metadata: { labels: null } }, 'b');
    await (await start(options)).settle();
    expect(await heldOf(world)()).toEqual(['b']);
    await admin.delete(Widget, key('b'));
    await expect.poll(heldOf(world)).toEqual([]);
  });

  it('must be declared', async (context) => {
    const { expect } = context;
    const { start, create } = await cluster(context);
    await expect(start({ ...holding(), finalizer: undefined })).rejects.toThrow('hold needs a finalizer');
    await create('a', { secret: 'x' });
    await expect
      .poll(failures(await start({ ...holding(), reads: [Secret] })))
      .toEqual([expect.stringContaining('hold: true')]);
  });
});

describe.concurrent('anyNamespace', () => {
  it('deletes distant children after the clean-up, but for those that are retained', async (context) => {
    const { expect } = context;
    const { plane, start, create, read, admin, key } = await cluster(context);
    const namespace = await plane.createNamespace();
    let listed, duringCleanup;
    const left = async () => [
      ...(await admin.list(ConfigMap, { namespace, labelSelector: 'ours' })).items.map(({ metadata }) => metadata.name),
      Boolean(await admin.find(ClusterRole, { name: namespace })),
    ];
    const run = await start({
      owns: [
        { resource: ConfigMap, anyNamespace: true, namespaces: [namespace] },
        { resource: ClusterRole, anyNamespace: true },
      ],
      finalizer: { ...finalizer, cleanup: async () => void (duringCleanup ??= await left()) },
      async reconcile(_, { apply, children }) {
        const metadata = { namespace, labels: { ours: 'yes' } };
        await apply(ConfigMap, { metadata });
        await apply(ConfigMap, { metadata: { ...metadata, name: 'kept' } }, { retain: true });
        await apply(ClusterRole, { metadata: { name: namespace } });
        listed = children(ConfigMap).map((child) => child.metadata.name);
      },
    });
    const { metadata } = await create();
    await run.settle();
    const child = await admin.get(ConfigMap, { namespace, name: 'a' });
    expect([listed, child.metadata.ownerReferences]).toEqual([['a', 'kept'], undefined]);
    expect(JSON.parse(child.metadata.annotations['keelson.dev/owner'])).toEqual({
      ...{ apiVersion: 'example.com/v1', kind: 'Widget', ...key(), uid: metadata.uid, controller: true },
    });
    await admin.delete(Widget, key());
    await expect.poll(read).toBeUndefined();
    expect([duringCleanup, await left()]).toEqual([
      ['a', 'kept', true],
      ['kept', false],
    ]);
  });

  it('spares a child that a restore has brought back before its owner', async (context) => {
    const { expect } = context;
    const { plane, start, create, edit, admin, key } = await cluster(context);
    const at = { namespace: await plane.createNamespace(), name: 'a' };
    const options = {
      owns: [{ resource: ConfigMap, anyNamespace: true, namespaces: [at.namespace] }],
      reconcile: async (_, { apply }) => void (await apply(ConfigMap, { metadata: at })),
    };
    await create();
    await start(options).then((run) => run.settle().then(run.stop));
    await edit({ metadata: { finalizers: null } }).then(() => admin.delete(Widget, key()));
    const { metadata } = await admin.get(ConfigMap, at);
    const managedFields = metadata.managedFields.map((entry) => ({ ...entry, time: '2020-01-01T00:00:00Z' }));
    await admin.delete(ConfigMap, at);
    await admin.create(ConfigMap, { metadata: { ...at, annotations: metadata.annotations } });
    const restored = await admin.patch(ConfigMap, at, { metadata: { managedFields } });
    const run = await start(options);
    await run.settle();
    const owner = await create();
    await run.settle();
    expect((await admin.get(ConfigMap, at)).metadata).toMatchObject({
      uid: restored.metadata.uid,
      annotations: { 'keelson.dev/owner': expect.stringContaining(owner.metadata.uid) },
    });
  });
});
