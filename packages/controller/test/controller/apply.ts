import { ConfigMap, Deployment, Namespace, Secret, Service } from '@keelson/client';
import { describe, it } from 'vitest';
import { cluster, copying, failures, Plain, Region } from '../operator.js';

const deployment = (container = {}, pod = {}) => ({
  spec: {
    replicas: 2,
    selector: { matchLabels: { app: 'a' } },
    template: {
      metadata: { labels: { app: 'a' } },
      spec: {
        ...pod,
        containers: [{ name: 'web', image: 'nginx', ports: [{ containerPort: 80 }], env: [], ...container }],
      },
    },
  },
});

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

  it.for([
    ['while it runs', false],
    ['while no operator ran', true],
  ])('takes out what was added to an atomic map or list %s', async ([, stopped], context) => {
    const { expect } = context;
    const { start, create, read, admin, key } = await cluster(context);
    await create();
    const tolerations = [{ key: 'gpu', operator: 'Exists' }];
    const options = {
      owns: [Service, Deployment],
      async reconcile(_, { apply }) {
        await apply(Service, { spec: { selector: { app: 'a' }, ports: [{ port: 80 }] } });
        await apply(Deployment, deployment({}, { tolerations }));
      },
    };
    const run = await start(options);
    await run.settle();
    if (stopped) await run.stop();
    await admin.patch(Service, key(), { spec: { selector: { track: 'canary' } } });
    const effect = { op: 'add', path: '/spec/template/spec/tolerations/0/effect', value: 'NoSchedule' };
    await admin.patch(Deployment, key(), [effect]);
    if (stopped) await start(options);
    await expect.poll(async () => (await read(Service)).spec.selector).toEqual({ app: 'a' });
    await expect.poll(async () => (await read(Deployment)).spec.template.spec.tolerations).toEqual(tolerations);
  });

  it('takes over the children and the fields of a former field manager', async (context) => {
    const { expect } = context;
    const { start, create, read, admin, key } = await cluster(context);
    const former = admin.derive({ fieldManager: 'manager' });
    await former.create(Deployment, { metadata: key(), ...deployment({ env: [{ name: 'OLD', value: '1' }] }) });
    await former.create(Service, { metadata: key(), spec: { ports: [{ name: 'web', port: 80 }] } });
    await admin.patch(Deployment, key(), { spec: { minReadySeconds: 5 } });
    const { clusterIP } = (await read(Service)).spec;
    await create();
    const run = await start({
      owns: [Service, Deployment],
      formerFieldManagers: ['manager'],
      async reconcile(_, { apply }) {
        await apply(Deployment, deployment({ env: undefined }));
        await apply(Service, { spec: { ports: [{ name: 'web', port: 8080 }] } });
      },
    });
    await run.settle();
    const { spec } = await read(Deployment);
    expect([spec.template.spec.containers[0].env, spec.minReadySeconds]).toEqual([undefined, 5]);
    expect((await read(Service)).spec).toMatchObject({ clusterIP, ports: [{ port: 8080 }] });
    expect(run.errors()).toEqual([]);
  });

  it('removes a default that makes a valid child invalid, and says so', async (context) => {
    const { expect } = context;
    const { start, create, edit, read, events } = await cluster(context);
    await create();
    const reconcile = ({ spec }, { apply }) => apply(Deployment, { spec: { ...deployment().spec, ...spec } });
    const run = await start({ owns: [Deployment], reconcile });
    await run.settle();
    await edit({ spec: { strategy: { type: 'Recreate' } } }).then(run.settle);
    expect([(await read(Deployment)).spec.strategy, run.errors()]).toEqual([{ type: 'Recreate' }, []]);
    await expect
      .poll(events)
      .toEqual([expect.stringMatching(/^Warning FieldsRemoved: .*spec\.strategy\.rollingUpdate$/)]);
  });

  it('drops a container in which another manager applied a variable', async (context) => {
    const { start, create, edit, read, admin, key } = await cluster(context);
    const withContainers = (containers) => ({ spec: { template: { spec: { containers } } } });
    await create('a', { names: ['web', 'sidecar'] });
    const containers = ({ names }) => names.map((name) => ({ name, image: 'nginx' }));
    const template = (spec) => ({ ...deployment().spec.template, spec: { containers: containers(spec) } });
    const reconcile = ({ spec }, { apply }) =>
      apply(Deployment, { spec: { ...deployment().spec, template: template(spec) } });
    const run = await start({ owns: [Deployment], reconcile });
    await run.settle();
    await admin.apply(Deployment, {
      metadata: key(),
      ...withContainers([{ name: 'sidecar', env: [{ name: 'DEBUG' }] }]),
    });
    await edit({ spec: { names: ['web'] } });
    await context.expect.poll(() => read(Deployment)).toMatchObject(withContainers([{ name: 'web' }]));
  });

  it("removes nothing of another's when the refusal is the child's own fault", async (context) => {
    const { expect } = context;
    const { start, create, edit, read, admin, key } = await cluster(context);
    await create();
    const reconcile = ({ spec }, { apply }) => apply(Deployment, { spec: { ...deployment().spec, ...spec } });
    const run = await start({ owns: [Deployment], reconcile });
    await run.settle();
    await admin.patch(Deployment, key(), { spec: { minReadySeconds: 5 } });
    await edit({ spec: { selector: { matchExpressions: [{ key: 'app', operator: 'Exists' }] } } });
    await expect.poll(failures(run)).toEqual([expect.stringContaining('immutable')]);
    expect((await read(Deployment)).spec.minReadySeconds).toBe(5);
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
