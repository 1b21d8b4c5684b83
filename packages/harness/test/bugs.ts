// Small operators that each work in every ordinary test, and have one bug. `fixed` is the corrected twin.
import { randomUUID } from 'node:crypto';
import { ConfigMap, Job, Secret, TerminalError } from '@keelson/manager';
import { operatorOf, stepsOf } from './widgets.js';

const keyOf = ({ metadata: { namespace, name } }, suffix = '') => ({ namespace, name: name + suffix });
const finalizer = (cleanup) => ({ name: 'example.com/cleanup', cleanup });
const job = { spec: { template: { spec: { restartPolicy: 'Never', containers: [{ name: 'a', image: 'migrate' }] } } } };

/** Each function is a step. */
const inSteps =
  (...steps) =>
  async (cluster) => {
    for (const step of steps) await step({ ...cluster, ...stepsOf(cluster) }).then(() => cluster.settled());
  };
const creating = inSteps(({ create }) => create());
const editing = inSteps(
  ({ create }) => create({ value: 'one' }),
  ({ edit }) => edit({ value: 'two' }),
);
const applying = () => ({
  owns: [ConfigMap],
  reconcile: ({ spec }, { apply }) => apply(ConfigMap, { data: spec }),
});

const cases = {
  'a child that is recorded only after it is made': {
    scenario: creating,
    buggy: () => ({
      async reconcile({ metadata: { namespace }, status: stored }, { client, status }) {
        if (stored?.child) return;
        const { metadata } = await client.create(ConfigMap, { metadata: { namespace, generateName: 'child-' } });
        status.set({ child: metadata.name });
      },
    }),
    fixed: () => ({
      async reconcile({ metadata: { namespace }, status: stored }, { client, status }) {
        const name = stored?.child ?? `child-${randomUUID().slice(0, 8)}`;
        status.set({ child: name });
        await status.flush();
        await client.apply(ConfigMap, { metadata: { namespace, name } });
      },
    }),
  },

  'clean-up with no finalizer': {
    scenario: inSteps(
      ({ create }) => create(),
      ({ remove }) => remove(),
    ),
    buggy: () => ({
      reconcile: (widget, { client }) => client.apply(ConfigMap, { metadata: keyOf(widget) }),
      onDeleted: (widget, { client }) => client.delete(ConfigMap, keyOf(widget)),
    }),
    fixed: () => ({
      reconcile: (widget, { client }) => client.apply(ConfigMap, { metadata: keyOf(widget) }),
      finalizer: finalizer((widget, { client }) => client.delete(ConfigMap, keyOf(widget))),
    }),
  },

  'a decision from a stale read': {
    scenario: inSteps(
      ({ create, client, key }) => client.create(ConfigMap, { metadata: key() }).then(() => create()),
      ({ remove, client, key }) => client.patch(ConfigMap, key(), { data: { keep: 'yes' } }).then(remove),
    ),
    buggy(manager) {
      const volumes = manager.cache.informer(ConfigMap);
      const cleanup = (widget, { client }) =>
        volumes.get(keyOf(widget))?.data?.keep ?? client.delete(ConfigMap, keyOf(widget));
      return { reconcile() {}, finalizer: finalizer(cleanup) };
    },
    fixed(manager) {
      const volumes = manager.cache.informer(ConfigMap);
      async function cleanup(widget, { client }) {
        const volume = volumes.get(keyOf(widget));
        if (!volume || volume.data?.keep) return;
        const { uid, resourceVersion } = volume.metadata;
        await client.delete(ConfigMap, keyOf(widget), { preconditions: { uid, resourceVersion } });
      }
      return { reconcile() {}, finalizer: finalizer(cleanup) };
    },
  },

  'a delete by name that hits a namesake': {
    scenario: inSteps(
      ({ create }) => create({ scratch: true }),
      ({ edit }) => edit({ paused: true }),
      async ({ edit, client, key }) => {
        await client.delete(ConfigMap, key());
        await client.create(ConfigMap, { metadata: key(), data: { whose: "the user's" } });
        await edit({ scratch: false, paused: false });
      },
    ),
    buggy: () => ({
      owns: [ConfigMap],
      paused: ({ spec }) => spec.paused,
      async reconcile(widget, { apply, children, client }) {
        if (widget.spec.scratch) await apply(ConfigMap, {});
        else if (children(ConfigMap).length > 0) await client.delete(ConfigMap, keyOf(widget));
      },
    }),
    fixed: () => ({
      owns: [ConfigMap],
      paused: ({ spec }) => spec.paused,
      reconcile: ({ spec }, { apply, prune }) => (spec.scratch ? apply(ConfigMap, {}) : prune()),
    }),
  },

  'a generation that is marked as done before the work': {
    scenario: editing,
    buggy: () => ({
      owns: [ConfigMap],
      async reconcile({ metadata: { generation }, spec, status: stored }, { apply, status }) {
        if (stored?.observedGeneration === generation) return;
        status.set({ observedGeneration: generation });
        await status.flush();
        await apply(ConfigMap, { data: spec });
      },
    }),
    fixed: () => ({ ...applying(), standardStatus: true }),
  },

  'a second child that is made only with the first': {
    scenario: creating,
    buggy: () => ({
      owns: [Secret, ConfigMap],
      async reconcile(_, { apply, children }) {
        if (children(Secret).length > 0) return;
        await apply(Secret, { stringData: { password: randomUUID() } });
        await apply(ConfigMap, { data: { user: 'admin' } });
      },
    }),
    fixed: () => ({
      owns: [Secret, ConfigMap],
      async reconcile(_, { apply }) {
        await apply(Secret, { stringData: { password: randomUUID() } }, { once: true });
        await apply(ConfigMap, { data: { user: 'admin' } });
      },
    }),
  },

  'a password that only the process remembers': {
    scenario: creating,
    buggy() {
      const password = randomUUID();
      return { owns: [Secret], reconcile: (_, { apply }) => apply(Secret, { stringData: { password } }) };
    },
    fixed: () => ({
      owns: [Secret],
      reconcile: (_, { apply }) => apply(Secret, { stringData: { password: randomUUID() } }, { once: true }),
    }),
  },

  'a counter that is raised twice': {
    scenario: creating,
    buggy: () => ({
      async reconcile({ metadata: { namespace }, status: stored }, { client, status }) {
        if (stored?.counted) return;
        const metadata = { namespace, name: 'quota' };
        const used = Number((await client.find(ConfigMap, metadata))?.data.used ?? 0);
        await client.apply(ConfigMap, { metadata, data: { used: String(used + 1) } });
        status.set({ counted: true });
      },
    }),
    fixed: () => ({
      async reconcile({ metadata: { namespace, name } }, { client, status }) {
        const quota = { metadata: { namespace, name: 'quota' }, data: { [name]: '1' } };
        await client.apply(ConfigMap, quota, { fieldManager: name });
        status.set({ counted: true });
      },
    }),
  },

  'an old child that is deleted only on seeing the change': {
    scenario: editing,
    buggy() {
      const names = new Map();
      return {
        owns: [ConfigMap],
        async reconcile({ metadata: { uid, namespace }, spec: { value: name } }, { apply, client }) {
          await apply(ConfigMap, { metadata: { name } });
          if ((names.get(uid) ?? name) !== name) await client.delete(ConfigMap, { namespace, name: names.get(uid) });
          names.set(uid, name);
        },
      };
    },
    fixed: () => ({
      owns: [ConfigMap],
      reconcile: ({ spec }, { apply, prune }) => apply(ConfigMap, { metadata: { name: spec.value } }).then(prune),
    }),
  },

  'a replacement that is not resumed': {
    scenario: editing,
    buggy: () => ({
      owns: [ConfigMap],
      async reconcile({ spec, status: stored }, { apply, children, client, status }) {
        const [child] = children(ConfigMap);
        const isOutdated = child && child.data.value !== spec.value;
        if (isOutdated) await client.delete(ConfigMap, child.metadata);
        if (isOutdated || !stored?.installed) await apply(ConfigMap, { data: spec, immutable: true });
        status.set({ installed: true });
      },
    }),
    fixed: () => ({
      owns: [ConfigMap],
      reconcile: ({ spec }, { apply }) => apply(ConfigMap, { data: spec, immutable: true }, { recreate: true }),
    }),
  },

  'giving up at the first error': {
    scenario: creating,
    buggy: () => ({
      standardStatus: true,
      reconcile: (widget, { client }) =>
        client.apply(ConfigMap, { metadata: keyOf(widget) }).catch((cause) => {
          throw new TerminalError('cannot provision', { cause });
        }),
    }),
    fixed: () => ({
      standardStatus: true,
      reconcile: (widget, { client }) => client.apply(ConfigMap, { metadata: keyOf(widget) }),
    }),
  },

  'a migration that is tidied away before it is recorded': {
    scenario: inSteps(
      ({ create }) => create(),
      ({ markReady }) => markReady(),
    ),
    buggy: () => ({
      owns: [Job],
      async reconcile({ status: stored }, { apply, requireReady, client, status }) {
        if (stored?.migrated) return;
        const migration = await apply(Job, job);
        requireReady(migration);
        await client.delete(Job, migration.metadata);
        status.set({ migrated: true });
      },
    }),
    fixed: () => ({
      owns: [Job],
      async reconcile({ status: stored }, { apply, requireReady, prune, status }) {
        if (stored?.migrated) return prune();
        const migration = await apply(Job, job);
        requireReady(migration);
        status.set({ migrated: true });
        return { requeueAfterMs: 0 };
      },
    }),
  },
};

export const bugs = Object.fromEntries(
  Object.entries(cases).map(([name, { scenario, buggy, fixed }]) => [
    name,
    { buggy: { operator: operatorOf(buggy), scenario }, fixed: { operator: operatorOf(fixed), scenario } },
  ]),
);
