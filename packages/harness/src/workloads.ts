import {
  DaemonSet,
  Deployment,
  Job,
  ReplicaSet,
  StatefulSet,
  type Client,
  type KubeObject,
  type Resource,
} from '@keelson/client';
import { readinessOf } from '@keelson/manager';

interface Workload extends KubeObject {
  spec?: { replicas?: number };
  status?: object;
}

function pods({ metadata, spec: { replicas = 1 } = {} }: Workload) {
  return { observedGeneration: metadata.generation, replicas, readyReplicas: replicas, availableReplicas: replicas };
}

/** The server wants the condition that leads up to the end too. */
function ended(types: string[], reason: string) {
  const now = new Date().toISOString();
  return {
    startTime: now,
    conditions: types.map((type) => ({ type, status: 'True', reason, lastTransitionTime: now })),
  };
}

/** What each kind's own controller would write, if there were nodes. */
const WHEN_READY = new Map<Resource, (workload: Workload) => object>([
  [Deployment, (workload) => ({ ...pods(workload), updatedReplicas: pods(workload).replicas, conditions: null })],
  [ReplicaSet, pods],
  [
    StatefulSet,
    (workload) => ({
      ...pods(workload),
      updatedReplicas: pods(workload).replicas,
      currentReplicas: pods(workload).replicas,
    }),
  ],
  [DaemonSet, ({ metadata }) => ({ observedGeneration: metadata.generation })],
  [
    Job,
    () => ({
      ...ended(['SuccessCriteriaMet', 'Complete'], 'CompletionsReached'),
      succeeded: 1,
      completionTime: new Date().toISOString(),
    }),
  ],
]);

const WHEN_FAILED = new Map<Resource, (workload: Workload) => object>([
  [
    Deployment,
    ({ metadata }) => ({
      observedGeneration: metadata.generation,
      conditions: [{ type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded' }],
    }),
  ],
  [Job, () => ({ ...ended(['FailureTarget', 'Failed'], 'BackoffLimitExceeded'), failed: 1 })],
]);

export async function mark(
  client: Client,
  resource: Resource,
  key: { namespace: string; name: string },
  as: 'ready' | 'failed',
): Promise<void> {
  const statuses = [...(as === 'ready' ? WHEN_READY : WHEN_FAILED)];
  const [, statusOf] =
    statuses.find(([{ apiVersion, kind }]) => resource?.apiVersion === apiVersion && resource.kind === kind) ?? [];
  if (!statusOf)
    throw new TypeError(`only these can be marked ${as}: ${statuses.map(([{ kind }]) => kind).join(', ')}`);
  const workloads = resource as Resource<Workload>;
  await client.patch(workloads, key, { status: statusOf(await client.get(workloads, key)) }, { subresource: 'status' });
}

/** Marks every workload that is on its way, in any namespace. Resolves with whether there was one. */
export async function markAllReady(client: Client): Promise<boolean> {
  const marking = [...WHEN_READY.keys()].map(async (resource) => {
    const waiting = (await client.list(resource)).items.filter((workload) => {
      const readiness = readinessOf(workload);
      return !readiness.ready && !readiness.failed && !workload.metadata.deletionTimestamp;
    });
    for (const { metadata } of waiting)
      await mark(client, resource, { namespace: metadata.namespace!, name: metadata.name }, 'ready');
    return waiting.length > 0;
  });
  return (await Promise.all(marking)).includes(true);
}
