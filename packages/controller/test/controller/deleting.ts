import { ConfigMap, CronJob, Job, PersistentVolumeClaim, Secret, Service, StatefulSet } from '@keelson/client';
import { describe, it } from 'vitest';
import { cluster, failures, Widget } from '../operator.js';
import { job, statefulSet } from '../workloads.js';

/** Applies a ConfigMap for each name in the spec, and prunes the rest. */
const listing = (options = {}, applyOptions?) => ({
  owns: [ConfigMap],
  async reconcile({ spec }, { apply, prune }) {
    for (const name of spec.names ?? []) await apply(ConfigMap, { metadata: { name }, data: { a: '1' } }, applyOptions);
    await prune();
  },
  ...options,
});

async function setUp(context, names = ['x', 'y']) {
  const tools = await cluster(context);
  const { admin, namespace, create, writes } = tools;
  return {
    ...tools,
    owner: await create('a', { names }),
    stored: async () => (await admin.list(ConfigMap, { namespace })).items.map(({ metadata }) => metadata.name),
    deletes: () => writes().filter((write) => write.startsWith('DELETE')),
  };
}

const controlledBy = ({ apiVersion, kind, metadata: { name, uid } }) => [
  { apiVersion, kind, name, uid, controller: true },
];

describe.concurrent('prune', () => {
  it('deletes what is no longer applied, with an Event, and then asks the server nothing', async (context) => {
    const { expect } = context;
    const { start, edit, stored, events, proxy } = await setUp(context);
    const run = await start(listing());
    await run.settle();
    await edit({ spec: { names: ['x'] } }).then(run.settle);
    expect(await stored()).toEqual(['x']);
    await expect.poll(events).toEqual([expect.stringMatching(/^Normal Pruned: deleted ConfigMap .*\/y,/)]);
    await expect.poll(() => run.informers[1].list()).toHaveLength(1);
    await run.settle();
    const before = proxy.requests.length;
    await run.again();
    expect(proxy.requests.slice(before)).toEqual([]);
  });

  it('deletes a child that was made before this controller pruned, or by a former field manager', async (context) => {
    const { start, edit, stored, admin, key, owner } = await setUp(context);
    const reconcile = (_, { apply }) => apply(ConfigMap, { metadata: { name: 'old' }, data: { a: '1' } });
    const before = await start({ owns: [ConfigMap], reconcile });
    await before.settle().then(before.stop);
    const inherited = { metadata: { ...key('inherited'), ownerReferences: controlledBy(owner) }, data: { a: '1' } };
    await admin.derive({ fieldManager: 'go-operator' }).create(ConfigMap, inherited);
    await edit({ spec: { names: ['x'] } });
    await (await start(listing({ formerFieldManagers: ['go-operator'] }))).settle();
    context.expect(await stored()).toEqual(['x']);
  });

  it("leaves look-alikes: a copy of a child, and someone else's object that names the owner", async (context) => {
    const { start, read, stored, admin, key, owner, deletes } = await setUp(context, ['x']);
    const run = await start(listing());
    await run.settle();
    const { labels, annotations, ownerReferences } = (await read(ConfigMap, 'x')).metadata;
    await admin.create(ConfigMap, {
      metadata: { ...key('copy'), labels, annotations, ownerReferences },
      data: { a: '1' },
    });
    await admin.apply(ConfigMap, { metadata: { ...key('theirs'), ownerReferences: controlledBy(owner) } });
    await context.expect.poll(() => run.informers[1].list()).toHaveLength(3);
    await run.again();
    context.expect([await stored(), deletes()]).toEqual([['copy', 'theirs', 'x'], []]);
  });

  it("leaves a namesake owner's children to the garbage collector", async (context) => {
    const { start, create, stored, admin, key } = await setUp(context);
    const run = await start(listing());
    await run.settle();
    await admin.delete(Widget, key());
    await create('a', { names: [] }).then(run.settle);
    context.expect(await stored()).toEqual(['x', 'y']);
  });

  it("leaves another controller's children, and one that both have applied", async (context) => {
    const { expect } = context;
    const { start, edit, stored, events } = await setUp(context, ['mine', 'shared']);
    const reconcile = async (_, { apply, prune }) => {
      for (const name of ['shared', 'theirs']) await apply(ConfigMap, { metadata: { name }, data: { b: '2' } });
      await prune();
    };
    const [one, other] = [await start(listing()), await start({ name: 'other', owns: [ConfigMap], reconcile })];
    await expect.poll(stored).toEqual(['mine', 'shared', 'theirs']);
    await one.settle().then(other.settle);
    await other.stop();
    await edit({ spec: { names: [] } }).then(one.settle);
    expect(await stored()).toEqual(['shared', 'theirs']);
    await expect.poll(events).toContainEqual(expect.stringMatching(/^Warning NotPruned: .*shared.*"shop\/other"/));
  });

  it('deletes nothing on the word of a stale owner', async (context) => {
    const { expect } = context;
    const { start, edit, stored, proxy, deletes } = await setUp(context);
    let gate = Promise.resolve();
    const { reconcile } = listing();
    const run = await start(listing({ reconcile: (...given) => gate.then(() => reconcile(...given)) }));
    await run.settle();
    let open;
    gate = new Promise((resolve) => (open = resolve));
    await edit({ spec: { names: [] } });
    await expect.poll(() => run.passes.at(-1).spec.names).toEqual([]);
    const lag = proxy.holdReply({ path: '/widgets', watch: true });
    await edit({ spec: { names: ['x', 'y'] } });
    open();
    await expect.poll(() => run.passes.at(-1).spec.names).toEqual(['x', 'y']);
    lag.release();
    await run.settle();
    expect([await stored(), deletes()]).toEqual([['x', 'y'], []]);
  });

  it("does not delete a stranger's object that a lagging cache takes for the child", async (context) => {
    const { start, edit, stored, proxy, admin, key, deletes } = await setUp(context);
    const run = await start(listing());
    await run.settle();
    proxy.holdReply({ path: '/configmaps', watch: true });
    await admin.delete(ConfigMap, key('y'));
    await admin.create(ConfigMap, { metadata: key('y') });
    await edit({ spec: { names: ['x'] } }).then(run.settle);
    context.expect([await stored(), deletes()]).toEqual([['x', 'y'], []]);
  });

  it('does not delete a child that was taken over while the delete was on its way', async (context) => {
    const { start, edit, stored, proxy, admin, key } = await setUp(context);
    const run = await start(listing());
    await run.settle();
    const held = proxy.holdRequest({ method: 'DELETE' });
    await edit({ spec: { names: ['x'] } });
    await held.hit;
    await admin.patch(ConfigMap, key('y'), { metadata: { ownerReferences: null } });
    held.release();
    await run.settle();
    context.expect([await stored(), run.errors()]).toEqual([['x', 'y'], []]);
  });

  const endings = {
    'an apply failed': ({ apply }) => apply(ConfigMap, { metadata: { name: 'Not a name' } }).catch(() => {}),
    'an apply has not been awaited': ({ apply }) => void apply(ConfigMap, { metadata: { name: 'x' } }),
    async 'a child is not ready'({ apply, requireReady }) {
      const child = await apply(Job, job());
      try {
        requireReady(child);
      } catch {
        // To catch it changes nothing.
      }
    },
  };
  it.for(Object.keys(endings))('refuses when %s', async (why, context) => {
    const { start, stored } = await setUp(context);
    const first = await start(listing());
    await first.settle().then(first.stop);
    const reconcile = async (_, tools) => {
      const ending = endings[why](tools);
      if (ending) await ending;
      await tools.prune();
    };
    const run = await start({ owns: [ConfigMap, Job], reconcile });
    await context.expect
      .poll(failures(run))
      .toEqual([context.expect.stringContaining(`deletes nothing, since ${why}`)]);
    context.expect(await stored()).toEqual(['x', 'y']);
  });

  it('refuses in a clean-up', async (context) => {
    const { start, stored, admin, key } = await setUp(context);
    const run = await start(listing({ finalizer: { name: 'a.io/b', cleanup: (_, { prune }) => prune() } }));
    await run.settle();
    await admin.delete(Widget, key());
    await context.expect.poll(failures(run)).toEqual([context.expect.stringContaining('this is a clean-up')]);
    context.expect(await stored()).toEqual(['x', 'y']);
  });

  it('keeps what is applied with once, and what is retained even when it is no longer applied', async (context) => {
    const { start, edit, stored } = await setUp(context);
    const once = await start(listing({}, { once: true }));
    await once.settle().then(() => once.again());
    await once.stop();
    context.expect(await stored()).toEqual(['x', 'y']);
    const run = await start(listing({}, { retain: true }));
    await run.settle();
    await edit({ spec: { names: [] } }).then(run.settle);
    context.expect(await stored()).toEqual(['x', 'y']);
  });

  it("deletes in the background, so that a Job's pods are not orphaned", async (context) => {
    const { start, edit, read } = await setUp(context);
    const reconcile = async ({ spec }, { apply, prune }) => {
      if (spec.names.length > 0) await apply(Job, job());
      await prune();
    };
    const run = await start({ owns: [Job, CronJob], reconcile });
    await run.settle();
    await edit({ spec: { names: [] } }).then(run.settle);
    // No garbage collector runs here, so an orphaning would leave the Job with a finalizer.
    context.expect(await read(Job)).toBeUndefined();
  });
});

describe.concurrent('recreate', () => {
  const replacing = (resource, draft, options?) => ({
    owns: [resource],
    reconcile: async ({ spec }, { apply }) =>
      void (await apply(resource, draft(spec.value), { recreate: true, ...options })),
  });

  it('replaces a Job whose template has changed, with an Event', async (context) => {
    const { expect } = context;
    const { start, edit, read, events } = await setUp(context);
    const run = await start(replacing(Job, job));
    await run.settle();
    const before = await read(Job);
    await edit({ spec: { value: 'new' } }).then(run.settle);
    const after = await read(Job);
    expect([after.metadata.uid === before.metadata.uid, after.spec.template.spec.containers[0].image]).toEqual([
      false,
      'new',
    ]);
    await expect.poll(events).toEqual([expect.stringMatching(/^Normal Recreating: deleted Job/)]);
  });

  it("leaves a StatefulSet's pods, and is not ready until the new one is there", async (context) => {
    const { expect } = context;
    const { start, edit, read, admin, key } = await setUp(context);
    const run = await start({ ...replacing(StatefulSet, statefulSet), standardStatus: true });
    await run.settle();
    await edit({ spec: { value: 'renamed' } });
    await expect.poll(async () => (await read(StatefulSet)).metadata.finalizers).toEqual(['orphan']);
    await run.settle();
    expect((await read()).status.conditions[0]).toMatchObject({ type: 'Ready', status: 'False' });
    await admin.patch(StatefulSet, key(), { metadata: { finalizers: null } });
    await expect.poll(async () => (await read(StatefulSet))?.spec.serviceName).toBe('renamed');
  });

  it('keeps the old child when the new one is invalid in itself', async (context) => {
    const { start, edit, deletes } = await setUp(context);
    const run = await start(replacing(Job, job));
    await run.settle();
    await edit({ spec: { value: '' } });
    await context.expect.poll(failures(run)).toEqual([context.expect.stringContaining('is invalid')]);
    context.expect(deletes()).toEqual([]);
  });

  it('does not get around an admission policy that refuses the update', async (context) => {
    const { expect } = context;
    const { start, edit, deletes, plane, namespace, admin, key } = await setUp(context);
    const run = await start(replacing(ConfigMap, (value = '1') => ({ data: { value } })));
    await run.settle();
    const common = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: namespace } };
    const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['configmaps'] }];
    const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': namespace } };
    await plane.apply(
      {
        ...{ ...common, kind: 'ValidatingAdmissionPolicy' },
        spec: { matchConstraints: { resourceRules, namespaceSelector }, validations: [{ expression: 'false' }] },
      },
      {
        ...common,
        kind: 'ValidatingAdmissionPolicyBinding',
        spec: { policyName: namespace, validationActions: ['Deny'] },
      },
    );
    const probe = () => admin.patch(ConfigMap, key(), { data: { a: 'b' } }, { dryRun: true }).catch(({ code }) => code);
    await expect.poll(probe).toBe(422);
    await edit({ spec: { value: '2' } });
    await expect.poll(failures(run)).toEqual([expect.stringContaining('ValidatingAdmissionPolicy')]);
    expect(deletes()).toEqual([]);
  });

  it('never deletes an object that it has yet to adopt, or that another controller applied too', async (context) => {
    const { expect } = context;
    const { start, deletes, admin, key, edit, events, stored } = await setUp(context);
    await admin.apply(ConfigMap, { metadata: key(), data: { value: 'theirs' }, immutable: true });
    const run = await start(replacing(ConfigMap, (value = 'ours') => ({ data: { value } }), { adopt: true }));
    await expect.poll(failures(run)).toEqual([expect.stringContaining('immutable')]);
    await edit({ spec: { value: 'theirs' } });
    await expect.poll(failures(run)).toEqual([]);
    await edit({ spec: { value: 'ours' } });
    await expect.poll(events).toContainEqual(expect.stringMatching(/^Warning NotRecreated: .* has applied too/));
    expect([await stored(), deletes()]).toEqual([['a'], []]);
  });

  it.for([
    [PersistentVolumeClaim, {}, 'is never re-created'],
    [Secret, { once: true }, 'cannot go with once or retain'],
    [Service, { retain: true }, 'cannot go with once or retain'],
  ])('is refused where it would lose data: %#', async ([resource, options, message], context) => {
    const { start, writes } = await setUp(context);
    const run = await start(replacing(resource, () => ({}), options));
    await context.expect.poll(failures(run)).toEqual([context.expect.stringContaining(message)]);
    context.expect(writes()).toEqual([]);
  });
});
