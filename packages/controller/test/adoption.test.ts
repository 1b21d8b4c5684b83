import { createCache } from '@keelson/cache';
import { ConfigMap, createClient, KubeEvent, Secret } from '@keelson/client';
import { describe, it } from 'vitest';
import { cluster, copying, failures, useCluster, Widget } from './operator.js';
import { createController } from '../src/index.js';

useCluster({ apiServerFlags: ['--enable-admission-plugins=OwnerReferencesPermissionEnforcement'] });

describe.concurrent('apply', () => {
  it("leaves a user's own Secret alone, and names the option that would take it", async (context) => {
    const { expect } = context;
    const { start, create, admin, key, writes } = await cluster(context);
    await admin.create(Secret, { metadata: key(), stringData: { x: 'theirs' } });
    await create();
    const run = await start({ owns: [Secret], reconcile: (_, { apply }) => apply(Secret, { stringData: { x: '1' } }) });
    await expect.poll(failures(run)).toEqual([expect.stringMatching(/Secret .*\/a already exists, .* adopt: true/)]);
    expect([run.errors()[0].err.name, writes()]).toEqual(['NotOwnedError', []]);
  });

  it('adopts when told to, with an Event, and with just the rights that it declares', async (context) => {
    const { expect } = context;
    const options = copying({}, { adopt: true });
    const cache = createCache({ client: createClient({}) });
    const controller = createController(Widget, options, { cache, operator: 'shop' });
    const access = [...controller.access(), ...cache.access(), { resource: KubeEvent, verbs: ['create'] }];
    const rules = access.map(({ resource: { group, plural }, subresource, verbs }) => ({
      ...{ apiGroups: [group], resources: [subresource ? `${plural}/${subresource}` : plural], verbs },
    }));
    const { start, create, read, admin, key, events } = await cluster(context, { rules });
    await admin.create(ConfigMap, { metadata: key(), data: { x: 'theirs' } });
    await create('a', { data: { x: '1' } });
    await (await start(options)).settle();
    expect(await read(ConfigMap)).toMatchObject({ data: { x: '1' }, metadata: { ownerReferences: [{ name: 'a' }] } });
    await expect.poll(events).toEqual([expect.stringMatching(/^Normal Adopted: .*ConfigMap .*\/a$/)]);
  });

  it('takes back a child that it made, after a restore without owners', async (context) => {
    const { start, create, read, admin, key } = await cluster(context);
    await create('a', { data: { x: '1' } });
    const first = await start(copying());
    await first.settle().then(first.stop);
    const { metadata, data } = await read(ConfigMap);
    await admin.delete(ConfigMap, key());
    await admin.create(ConfigMap, { metadata: { ...key(), annotations: metadata.annotations }, data });
    await (await start(copying())).settle();
    context.expect((await read(ConfigMap)).metadata.ownerReferences).toEqual(metadata.ownerReferences);
  });

  it("does not overwrite a stranger's object that its cache takes for the child", async (context) => {
    const { expect } = context;
    const { start, create, edit, read, admin, key, proxy } = await cluster(context);
    await create('a', { data: { x: '1' } });
    const run = await start(copying());
    await run.settle();
    proxy.holdReply({ path: '/configmaps', watch: true });
    await admin.delete(ConfigMap, key());
    await admin.create(ConfigMap, { metadata: key(), data: { x: 'theirs' } });
    await edit({ spec: { data: { x: '2' } } });
    await expect.poll(() => run.errors()[0]?.err.name).toBe('NotOwnedError');
    expect((await read(ConfigMap)).data).toEqual({ x: 'theirs' });
  });

  it("adopts nothing for an owner that another tool's finalizer holds after an orphaning", async (context) => {
    const { start, create, edit, read, admin, key } = await cluster(context);
    await create('a', { data: { x: '1' } }, { finalizers: ['b.io/x'] });
    const run = await start(copying({}, { adopt: true }));
    await run.settle();
    await admin.delete(Widget, key(), { propagationPolicy: 'Orphan' });
    await admin.patch(ConfigMap, key(), { metadata: { ownerReferences: null } });
    await edit({ metadata: { finalizers: ['b.io/x'] } }).then(run.settle);
    await run.again();
    context.expect([(await read(ConfigMap)).metadata.ownerReferences, run.errors()]).toEqual([undefined, []]);
  });

  it('does not adopt an object that its cache has yet to see', async (context) => {
    const { expect } = context;
    const { start, create, read, admin, key, proxy } = await cluster(context);
    const run = await start(copying());
    proxy.holdReply({ path: '/configmaps', watch: true });
    await admin.create(ConfigMap, { metadata: key(), data: { x: 'theirs' } });
    await create('a', { data: { x: '1' } });
    await run.settle();
    expect((await read(ConfigMap)).data).toEqual({ x: 'theirs' });
    expect(failures(run)()).toEqual([expect.stringContaining('was made by someone else')]);
  });

  it('gives a child to only one of two owners that race for it', async (context) => {
    const { expect } = context;
    const { start, create, read, proxy } = await cluster(context);
    const run = await start(copying({ concurrency: 2 }));
    const held = proxy.holdRequest({ method: 'PATCH', times: 1 });
    const wanting = (name) => create(name, { metadata: { name: 'shared' }, data: { by: name } });
    await wanting('slow');
    await held.hit;
    await wanting('fast');
    await expect.poll(() => read(ConfigMap, 'shared')).toBeDefined();
    held.release();
    await run.settle();
    expect(run.controller.details().failing).toMatchObject([
      { key: expect.stringMatching(/slow$/), message: expect.stringContaining('belongs to Widget "fast"') },
    ]);
    expect((await read(ConfigMap, 'shared')).data).toEqual({ by: 'fast' });
  });

  it("leaves alone the child of another group's kind of the same name", async (context) => {
    const { start, create, admin, key, writes } = await cluster(context);
    const owner = { apiVersion: 'other.example.com/v1', kind: 'Widget', name: 'a', uid: '1', controller: true };
    await admin.create(ConfigMap, { metadata: { ...key(), ownerReferences: [owner] } });
    await create();
    const run = await start(copying());
    await run.settle();
    context.expect([failures(run)(), writes()]).toEqual([[context.expect.stringContaining('belongs to')], []]);
  });

  it("takes over the child of its owner's deleted namesake", async (context) => {
    const { start, create, read, admin, key } = await cluster(context);
    await create();
    const run = await start(copying());
    await run.settle();
    await admin.delete(Widget, key());
    const { uid } = (await create()).metadata;
    await run.settle();
    context.expect((await read(ConfigMap)).metadata.ownerReferences).toMatchObject([{ uid }]);
  });

  // This control plane has no garbage collector, so the tests play its part.
  it('does not bring back a child that a foreground deletion waits for', async (context) => {
    const { start, create, read, admin, key } = await cluster(context);
    await create();
    const run = await start(copying());
    await run.settle();
    await admin.delete(Widget, key(), { propagationPolicy: 'Foreground' });
    await run.settle();
    const before = run.passes.length;
    await admin.delete(ConfigMap, key());
    await context.expect.poll(() => run.passes.length).toBeGreaterThan(before);
    await run.settle();
    context.expect([await read(ConfigMap), run.errors()]).toEqual([undefined, []]);
  });

  it('does not take back an orphaned child, even before it has heard of the deletion', async (context) => {
    const { start, create, read, admin, key, proxy } = await cluster(context);
    await create();
    const run = await start(copying());
    await run.settle();
    const held = proxy.holdReply({ path: '/widgets', watch: true });
    const sawOrphan = new Promise((resolve) =>
      run.informers[1].subscribe(({ object }) => void (object.metadata.ownerReferences ?? resolve())),
    );
    await admin.delete(Widget, key(), { propagationPolicy: 'Orphan' });
    await admin.patch(ConfigMap, key(), { metadata: { ownerReferences: null } });
    await sawOrphan;
    await run.idle();
    held.release();
    await run.settle();
    context.expect((await read(ConfigMap)).metadata.ownerReferences).toBeUndefined();
  });
});
