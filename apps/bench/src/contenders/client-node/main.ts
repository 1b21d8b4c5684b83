import {
  CoreV1Api,
  CustomObjectsApi,
  KubeConfig,
  makeInformer,
  PatchStrategy,
  setHeaderOptions,
  type KubernetesListObject,
} from '@kubernetes/client-node';
import { indexValue, type Item } from '../digest.js';
import { reconcile, sync, watch, type Peer } from '../peer.js';
import { takeJob } from '../protocol.js';

const job = takeJob();
const { kind, namespace } = job;
const config = new KubeConfig();
config.loadFromCluster(process.env.BENCH_POD_ROOT);
const custom = config.makeApiClient(CustomObjectsApi);
const widgets = { group: 'bench.example.com', version: 'v1', plural: 'widgets' };

function list(): Promise<unknown> {
  if (kind === 'pods') return config.makeApiClient(CoreV1Api).listPodForAllNamespaces();
  return namespace
    ? custom.listNamespacedCustomObject({ ...widgets, namespace })
    : custom.listClusterCustomObject(widgets);
}

const scope = namespace ? `/namespaces/${namespace}` : '';
const path = kind === 'pods' ? '/api/v1/pods' : `/apis/bench.example.com/v1${scope}/widgets`;
const informer = makeInformer(config, path, list as () => Promise<KubernetesListObject<Item>>);
// The informer swallows what a handler throws.
informer.on('error', (error) => void Promise.reject(error));

// It has neither indexes nor a transform, so a handler does both. No job deletes an object or changes its index value.
const index = new Map<string, Map<string, Item>>();
function take(object: Item): void {
  (object.metadata as { managedFields?: unknown }).managedFields = undefined;
  const value = indexValue(object);
  if (!index.has(value)) index.set(value, new Map());
  index.get(value)!.set(`${object.metadata.namespace}/${object.metadata.name}`, object);
}
informer.on('add', take);
informer.on('update', take);

const waiting: Item[] = [];
async function work(): Promise<void> {
  for (let widget; (widget = waiting.pop());) {
    const { name, resourceVersion, generation } = widget.metadata as Item['metadata'] & { generation: number };
    const ready = { type: 'Ready', status: 'True', reason: 'Reconciled', message: job.name };
    const conditions = [{ ...ready, observedGeneration: generation, lastTransitionTime: '2026-01-01T00:00:00Z' }];
    await custom.patchNamespacedCustomObjectStatus(
      {
        ...widgets,
        namespace,
        name,
        body: { metadata: { resourceVersion }, status: { revision: job.name, conditions } },
      },
      setHeaderOptions('Content-Type', PatchStrategy.MergePatch),
    );
  }
}

const peer: Peer = {
  async start() {
    await informer.start();
    await Promise.all(Array.from({ length: job.concurrency ?? 0 }, work));
  },
  list: () => informer.list(),
  get: (key) => informer.get(key.name, key.namespace),
  lookUp: (value) => [...index.get(value)!.values()],
  onUpdate: (handle) => informer.on('update', handle),
  writeStatuses: () => informer.on('add', (object) => waiting.push(object)),
};

const works = { sync, watch, reconcile };
await works[job.work as keyof typeof works](peer, job);
