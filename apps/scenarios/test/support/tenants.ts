import { ConfigMap, createClient } from '@keelson/client';

export const READ = [{ apiGroups: [''], resources: ['configmaps', 'secrets'], verbs: ['*'] }];

/** Namespaces that a label of this test's own selects, each with ConfigMaps. */
export function tenantsOf({ plane, namespace: label }, { onTestFinished }) {
  const admin = createClient({ kubeconfig: plane.kubeconfig });
  onTestFinished(() => admin.close());
  const mark = (name, value) =>
    plane.request('PATCH', `/api/v1/namespaces/${name}`, { metadata: { labels: { [label]: value } } });
  const put = (namespace, name, value = '1') =>
    admin.apply(ConfigMap, { metadata: { namespace, name }, data: { value } }, { force: true });
  return {
    admin,
    put,
    selection: { labelSelector: { [label]: 'yes' } },
    select: (name) => mark(name, 'yes'),
    unselect: (name) => mark(name, null),
    /** A namespace that holds one ConfigMap of that name, and is not yet selected. */
    async create(name) {
      const namespace = await plane.createNamespace(name);
      await put(namespace, name);
      return namespace;
    },
    /** May list namespaces and hold a Lease, and has no other right until it is granted. */
    createUser: () =>
      plane.createUser({
        rules: [
          { apiGroups: [''], resources: ['namespaces'], verbs: ['list', 'watch'] },
          { apiGroups: ['coordination.k8s.io', 'events.k8s.io'], resources: ['*'], verbs: ['*'] },
        ],
      }),
  };
}
