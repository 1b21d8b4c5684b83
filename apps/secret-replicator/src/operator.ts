import { createManager, Namespace, Secret, watching, type ManagerOptions, type ObjectOf } from '@keelson/manager';

/** On a Secret, it names a group. On a namespace, a label of the same name joins that group. */
export const GROUP = 'example.com/replicate';
const labels = { 'example.com/replica': 'true' };
export const crds = [];

export function createOperator(settings: Omit<ManagerOptions, 'name'>) {
  const manager = createManager({ name: 'replicator', leaderElection: true, ...settings });
  // Annotations can hold data too, as `kubectl apply` keeps a copy there.
  const transform = ({ metadata: { annotations, ...metadata }, data, ...rest }: ObjectOf<typeof Secret>) => ({
    ...rest,
    metadata,
    group: annotations?.[GROUP],
    data: annotations?.[GROUP] ? data : undefined,
  });
  const sources = manager.cache.informer(Secret, { transform });
  const namespaces = manager.cache.informer(Namespace, { labelSelector: GROUP });
  const sourcesOf = (group?: string) => sources.list().filter((source) => source.group === group);

  manager.controller(Secret, {
    transform,
    select: ({ group }) => Boolean(group),
    release: true,
    owns: [{ resource: Secret, anyNamespace: true, labelSelector: labels }],
    watches: [
      watching(namespaces, (space) => sourcesOf(space.metadata.labels?.[GROUP]).map(({ metadata }) => metadata)),
    ],
    async reconcile({ metadata: { namespace, name }, group, type, data }, { applyEach, prune }) {
      const copies = namespaces
        .list()
        .filter(({ metadata }) => metadata.labels?.[GROUP] === group && !metadata.deletionTimestamp)
        .filter(({ metadata }) => metadata.name !== namespace)
        .map(({ metadata }) => ({ metadata: { namespace: metadata.name, name, labels }, type, data }));
      await applyEach(Secret, copies, { recreate: true });
      await prune();
    },
  });
  return manager;
}
