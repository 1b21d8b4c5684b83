import { expect, it } from 'vitest';
import { readinessOf } from './readiness.js';

const of = (apiVersion, kind) => (status, spec?, metadata?) => ({
  apiVersion,
  kind,
  metadata: { generation: 2, ...metadata },
  spec,
  status,
});
const [deployment, statefulSet, daemonSet] = ['Deployment', 'StatefulSet', 'DaemonSet'].map((kind) =>
  of('apps/v1', kind),
);
const [job, custom] = [of('batch/v1', 'Job'), of('example.com/v1', 'Job')];
const having = (type, status = 'True', more?) => ({ conditions: [{ type, status, reason: 'Because', ...more }] });
const pods = { observedGeneration: 2, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };

it.for([
  ['ready', of('v1', 'ConfigMap')(undefined)],
  ['waiting', of('v1', 'ConfigMap')(undefined, undefined, { deletionTimestamp: 'now' })],
  ['ready', deployment(pods)],
  ['waiting', deployment({}, { replicas: 0 })],
  ['waiting', deployment({ ...pods, observedGeneration: 1 })],
  ['waiting', deployment({ ...pods, replicas: 2 })],
  ['waiting', deployment({ ...pods, availableReplicas: undefined })],
  ['failed', deployment({ ...pods, ...having('Progressing', 'False', { reason: 'ProgressDeadlineExceeded' }) })],
  [
    'waiting',
    deployment({
      ...pods,
      observedGeneration: 1,
      ...having('Progressing', 'False', { reason: 'ProgressDeadlineExceeded' }),
    }),
  ],
  ['waiting', statefulSet({ ...pods, currentRevision: 'a', updateRevision: 'b' })],
  [
    'ready',
    statefulSet(
      { ...pods, updatedReplicas: 0, updateRevision: 'b' },
      { updateStrategy: { rollingUpdate: { partition: 1 } } },
    ),
  ],
  [
    'waiting',
    daemonSet({ observedGeneration: 2, desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1 }),
  ],
  ['waiting', job({ active: 1 })],
  ['ready', job(having('Complete'))],
  ['failed', job(having('Failed'))],
  ['waiting', of('v1', 'Service')({ loadBalancer: {} }, { type: 'LoadBalancer' })],
  ['waiting', of('v1', 'PersistentVolumeClaim')({ phase: 'Pending' })],
  ['ready', custom(undefined)],
  ['waiting', custom(having('Complete'))],
  ['ready', custom(having('Ready'))],
  ['waiting', custom(having('Ready', 'True', { observedGeneration: 1 }))],
  ['waiting', custom({ ...having('Ready'), observedGeneration: -1 })],
  ['failed', custom(having('Stalled'))],
  ['waiting', custom({ conditions: [null, 'odd'] })],
])('finds %s: %j', ([verdict, object]) => {
  const { ready, failed } = readinessOf(object);
  expect(ready ? 'ready' : failed ? 'failed' : 'waiting').toBe(verdict);
});
