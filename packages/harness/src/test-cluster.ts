import { Namespace, RoleBinding, type Client, type Resource } from '@keelson/client';
import type { Plan } from './module.js';
import type { SettleOptions } from './settle.js';
import { mark, markAllReady } from './workloads.js';

const MAX_ROUNDS = 100;

/** What a test has of the cluster. */
export interface TestCluster {
  /** The administrator's. */
  readonly client: Client;
  /** One that the operator watches. */
  readonly namespace: string;
  /**
   * Resolves when the operator has seen every change and has nothing left to do, and nor has the garbage collector. It does
   * not wait for a pass that is over a second away. It rejects, and says why, for a hot loop or a key that keeps failing.
   */
  readonly settled: (options?: SettleOptions) => Promise<void>;
  /**
   * There are no nodes, so no workload gets ready by itself. This marks one, or else all and those that follow from them,
   * and waits until the operator has settled.
   */
  readonly markReady: (...workload: [] | [resource: Resource, name: string]) => Promise<void>;
  /** The same for a Job that has failed, or a Deployment that has passed its deadline. */
  readonly markFailed: (resource: Resource, name: string) => Promise<void>;
}

export function createTestCluster(client: Client, namespace: string, settled: TestCluster['settled']): TestCluster {
  async function markOne(resource: Resource, name: string, as: 'ready' | 'failed'): Promise<void> {
    await settled();
    await mark(client, resource, { namespace, name }, as);
    await settled();
  }
  return {
    client,
    namespace,
    settled,
    markFailed: (resource, name) => markOne(resource, name, 'failed'),
    async markReady(...workload) {
      if (workload.length > 0) return markOne(workload[0]!, workload[1]!, 'ready');
      for (let round = 0; round < MAX_ROUNDS; round++) {
        await settled();
        if (!(await markAllReady(client))) return;
      }
      throw new Error(`markReady: the operator was still making or changing workloads after ${MAX_ROUNDS} rounds`);
    },
  };
}

/** Makes a namespace that the operator watches, as an administrator would. Resolves with its name. */
export async function prepareNamespace(
  client: Client,
  { declarations: { access }, installation }: Plan,
): Promise<string> {
  const { name: operator, namespace: home } = installation;
  const { namespaces, namespaceSelector } =
    access.find(({ resource, verbs }) => resource.scope === 'Namespaced' && verbs.includes('watch')) ?? {};
  if (namespaces) return namespaces === 'own' ? home : namespaces[0]!;
  const name = 'test';
  await client.create(Namespace, { metadata: { name } });
  if (!namespaceSelector) return name;
  await client.create(RoleBinding, {
    metadata: { namespace: name, name: operator },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: `${operator}-tenant` },
    subjects: [{ kind: 'ServiceAccount', namespace: home, name: operator }],
  });
  await client.patch(Namespace, { name }, { metadata: { labels: labelsMatching(namespaceSelector) } });
  return name;
}

/** From the terms that ask for a label: `a`, `a=b` and `a in (b,c)`. */
function labelsMatching(selector: string): Record<string, string> {
  const terms = selector
    .replace(/ notin ?\(.*?\)/g, '!=')
    .matchAll(/(?:^|,) *([-\w./]+) *(?:$|(?=,)|==? *([-\w.]*)|in *\( *([-\w.]+)[^)]*\))/g);
  return Object.fromEntries([...terms].map(([, key, value, first]) => [key!, value ?? first ?? '']));
}
