import { ConfigMap, Deployment, Namespace, Secret, Service } from '@keelson/client';
import { describe, it } from 'vitest';
import { Plain, Region, useCluster, Widget } from '../test/operator.js';

const cluster = useCluster();

const deployment = (container = {}) => ({
  spec: {
    replicas: 2,
    selector: { matchLabels: { app: 'a' } },
    template: {
      metadata: { labels: { app: 'a' } },
      spec: { containers: [{ name: 'web', image: 'nginx', ports: [{ containerPort: 80 }], env: [], ...container }] },
    },
  },
});

/** A controller that applies the ConfigMap in each Widget's spec. */
const copying = (options = {}, applyOptions?) => ({
  owns: [ConfigMap],
  reconcile: async ({ spec }, { apply }) => void (await apply(ConfigMap, spec, applyOptions)),
  ...options,
});
const failures = (run) => () => run.controller.details().failing.map(({ message }) => message);

describe.concurrent('apply', () => {
  it('makes an owned child under the stored names', async (context) => {
    const { expect } = context;
    const { start, create, admin, key, writes } = await cluster(context);
    const { metadata } = await create('a', { data: { x: '1' } });
    await (await start(copying())).settle();
    const child = await admin.get(ConfigMap, key(), { managedFields: true });
    const owner = { apiVersion: 'example.com/v1', kind: 'Widget', name: 'a', uid: metadata.uid };
    expect(child.metadata.ownerReferences).toEqual([{ ...owner, controller: true, blockOwnerDeletion: true }]);
    expect(child.metadata.managedFields).toMatchObject([{ manager: 'shop/widgets', operation: 'Apply' }]);
    expect(child.metadata.annotations).toEqual({
      'keelson.dev/applied-18325f11': expect.stringMatching(/^[0-9a-f]{16}$/),
    });
    expect(writes()).toEqual(['PATCH configmaps/a']);
  });

  it('writes nothing for a settled object, also after a restart', async (context) => {
    const { expect } = context;
    const { start, create, writes } = await cluster(context);
    await create();
    const options = {
      owns: [ConfigMap, Deployment, Secret, Service, Plain],
      finalizer: { name: 'example.com/cleanup', cleanup() {} },
      async reconcile(_, { apply, status }) {
        await apply(ConfigMap, { metadata: { labels: {} }, data: { empty: '', odd: 'a\u0085 \u2028 😀' } });
        await apply(Deployment, deployment());
        await apply(Secret, { stringData: { password: 'sésame' } });
        await apply(Service, { spec: { ports: [{ port: 80 }] } });
        await apply(Plain, { metadata: { finalizers: [] }, spec: { on: false } });
        status.set({ nested: { list: [1, { a: 2 }] }, at: new Date(0) });
        status.condition('Ready', true, 'Applied');
      },
    };
    const first = await start(options);
    await first.again();
    await first.again();
    await first.stop();
    const second = await start(options);
    await second.again();
    expect(second.passes.length).toBeGreaterThan(0);
    expect(writes()).toEqual(
      ['widgets/a', 'configmaps/a', 'deployments/a', 'secrets/a', 'services/a', 'plains/a', 'widgets/a/status'].map(
        (path) => `PATCH ${path}`,
      ),
    );
  });

  it('writes a child that the server rewords only once, while its status moves', async (context) => {
    const { expect } = context;
    const { start, create, writes, admin, key, read } = await cluster(context);
    await create();
    let seen;
    const run = await start({
      owns: [Deployment],
      async reconcile(_, { apply }) {
        seen = await apply(Deployment, deployment({ resources: { limits: { cpu: '0.5' } }, stdin: false }));
      },
    });
    await run.settle();
    await admin.patch(Deployment, key(), { metadata: { annotations: { 'example.com/revision': '1' } } });
    await admin.patch(Deployment, key(), { status: { replicas: 2 } }, { subresource: 'status' });
    await expect.poll(() => seen.status.replicas).toBe(2);
    expect(writes()).toEqual(['PATCH deployments/a']);

    const path = '/spec/template/spec/containers/0/resources/limits/cpu';
    await admin.patch(Deployment, key(), [{ op: 'replace', path, value: '2' }]);
    const cpu = async () => (await read(Deployment)).spec.template.spec.containers[0].resources.limits.cpu;
    await expect.poll(cpu).toBe('500m');
  });

  it("corrects drift, removes what is left out, keeps others' fields, and brings back a deleted child", async (context) => {
    const { expect } = context;
    const { start, create, edit, read, admin, key } = await cluster(context);
    const data = async () => (await read(ConfigMap))?.data;
    await create('a', { data: { x: '1', y: '2' } });
    await (await start(copying())).settle();
    await admin.patch(ConfigMap, key(), { data: { x: 'drift', theirs: '3' } });
    await expect.poll(data).toEqual({ x: '1', y: '2', theirs: '3' });
    await edit({ spec: { data: { y: null } } });
    await expect.poll(data).toEqual({ x: '1', theirs: '3' });
    await admin.delete(ConfigMap, key());
    await expect.poll(data).toEqual({ x: '1' });
  });

  it("removes a key that is dropped from a Secret's stringData", async (context) => {
    const { start, create, edit, read } = await cluster(context);
    await create('a', { stringData: { x: '1', y: '2' } });
    const run = await start({ owns: [Secret], reconcile: ({ spec }, { apply }) => apply(Secret, spec) });
    await run.settle();
    await edit({ spec: { stringData: { y: null } } });
    await run.settle();
    context.expect((await read(Secret)).data).toEqual({ x: btoa('1') });
  });

  it.for([
    ['is not in owns', []],
    ['is watched as metadata only', [{ resource: ConfigMap, metadataOnly: true }]],
    ['is outside the selector of owns', [{ resource: ConfigMap, labelSelector: 'other' }]],
  ])('settles, and returns the whole child, when the child %s', async ([, owns], context) => {
    const { start, create, writes } = await cluster(context);
    await create();
    let child;
    const reconcile = async (_, { apply }) => void (child = await apply(ConfigMap, { data: { x: '1' } }));
    const run = await start({ owns, reconcile });
    await run.settle();
    await run.again();
    context.expect([child.data, writes()]).toEqual([{ x: '1' }, ['PATCH configmaps/a']]);
  });

  it('adopts an object that has no controller, unless told not to', async (context) => {
    const { expect } = context;
    const { start, create, read, admin, key, writes } = await cluster(context);
    await admin.create(ConfigMap, { metadata: key(), data: { x: 'theirs' } });
    await create('a', { data: { x: '1' } });
    const shy = await start(copying({}, { adopt: false }));
    await expect
      .poll(failures(shy))
      .toEqual([expect.stringMatching(/ConfigMap .*\/a already exists, and was made by/)]);
    await shy.stop();
    expect(writes()).toEqual([]);
    await (await start(copying())).settle();
    expect(await read(ConfigMap)).toMatchObject({ data: { x: '1' }, metadata: { ownerReferences: [{ name: 'a' }] } });
  });

  it('does not adopt, when told not to, an object that its cache has yet to see', async (context) => {
    const { expect } = context;
    const { start, create, read, admin, key, proxy } = await cluster(context);
    const run = await start(copying({}, { adopt: false }));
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
    const run = await start(copying({}, { adopt: false }));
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
      run.controller.needs[1].subscribe(({ object }) => void (object.metadata.ownerReferences ?? resolve())),
    );
    await admin.delete(Widget, key(), { propagationPolicy: 'Orphan' });
    await admin.patch(ConfigMap, key(), { metadata: { ownerReferences: null } });
    await sawOrphan;
    await run.idle();
    held.release();
    await run.settle();
    context.expect((await read(ConfigMap)).metadata.ownerReferences).toBeUndefined();
  });

  it.for([
    [ConfigMap, { metadata: { namespace: 'default' } }],
    [Namespace, {}],
  ])("refuses a child outside its owner's namespace (%#)", async ([resource, child], context) => {
    const { start, create } = await cluster(context);
    await create();
    const run = await start({ reconcile: (_, { apply }) => apply(resource, child) });
    await context.expect.poll(failures(run)).toEqual([context.expect.stringContaining('outside its namespace')]);
  });

  it('lets a cluster-scoped owner have a child in the namespace that it names', async (context) => {
    const { expect } = context;
    const { start, read, admin, key, namespace } = await cluster(context);
    await admin.create(Region, { metadata: { name: 'a' }, spec: {} });
    const run = await start(copying({ owns: [{ resource: ConfigMap, namespaces: [namespace] }] }), Region);
    await expect.poll(failures(run)).toEqual([expect.stringContaining('needs a metadata.namespace')]);
    await admin.patch(Region, { name: 'a' }, { spec: { metadata: { namespace } } });
    await expect.poll(() => read(ConfigMap)).toBeDefined();
    await admin.delete(ConfigMap, key());
    await expect.poll(() => read(ConfigMap)).toBeDefined();
  });
});
