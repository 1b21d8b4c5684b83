import { createDice, type Dice } from './dice.js';

const REPLICAS = 5;

/** The Pods of one workload share a template, as in a cluster. Each has its own name, node and status. */
export function pod(index: number) {
  const workload = createDice(`workload ${Math.floor(index / REPLICAS)}`);
  const own = createDice(`pod ${index}`);
  const app = workload.word();
  const hash = workload.hex(10);
  const volume = `kube-api-access-${own.hex(6)}`;
  const owner = { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: `${app}-${hash}`, uid: workload.uid() };
  return {
    metadata: {
      name: `${owner.name}-${index}`,
      labels: { app, 'pod-template-hash': hash, ...(workload.oneIn(2) && { tier: workload.word() }) },
      ...(workload.oneIn(3) && { annotations: { 'checksum/config': workload.hex(64) } }),
      ownerReferences: [{ ...owner, controller: true }],
    },
    spec: {
      nodeName: `node-${own.between(1, 200)}`,
      containers: [app, ...(workload.oneIn(5) ? ['proxy'] : [])].map((name) => container(name, volume, workload)),
      volumes: [{ name: volume, projected: { sources: [{ serviceAccountToken: { path: 'token' } }] } }],
      serviceAccountName: app,
    },
  };
}

function container(name: string, volume: string, { between, hex, oneIn, some, word }: Dice) {
  const port = between(3000, 9999);
  return {
    name,
    image: `registry.example.com/${word()}/${name}:1.${between(0, 40)}`,
    env: some(0, 4, (at) => ({ name: `${word().toUpperCase()}_${at}`, value: hex(2 * between(2, 12)) })),
    resources: { requests: { cpu: `${between(1, 9)}00m`, memory: `${between(1, 9) * 64}Mi` } },
    volumeMounts: [{ name: volume, mountPath: '/var/run/secrets/tokens' }],
    ...(oneIn(2) && { ports: [{ containerPort: port }] }),
    ...(oneIn(3) && { readinessProbe: { httpGet: { path: '/readyz', port } } }),
  };
}

/** What a kubelet would report. Each round is a restart. */
export function podStatus(index: number, round: number) {
  const { between, hex, time } = createDice(`pod ${index} status`);
  const restart = createDice(`pod ${index} status ${round}`);
  const [startTime, startedAt] = [time(), restart.time()];
  return {
    phase: 'Running',
    startTime,
    hostIP: `10.1.0.${between(1, 200)}`,
    podIP: `10.2.${between(0, 255)}.${between(1, 254)}`,
    conditions: ['Initialized', 'Ready', 'ContainersReady', 'PodScheduled'].map((type) => {
      return { type, status: 'True', lastTransitionTime: type.endsWith('Ready') ? startedAt : startTime };
    }),
    containerStatuses: pod(index).spec.containers.map(({ name, image }) => ({
      name,
      image,
      imageID: `sha256:${hex(64)}`,
      containerID: `containerd://${restart.hex(64)}`,
      ready: true,
      restartCount: round,
      state: { running: { startedAt } },
    })),
  };
}
