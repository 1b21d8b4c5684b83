import {
  createLogger,
  createManager,
  defineResource,
  Pod,
  type Informer,
  type KubeObject,
  type Manager,
  type Resource,
} from '@keelson/manager';
import { indexValue, type Item } from '../digest.js';
import type { Peer } from '../peer.js';
import type { Job } from '../protocol.js';

export type Cached = KubeObject & Item;

export interface Operator {
  readonly manager: Manager;
  readonly resource: Resource<Cached>;
  readonly scope: { readonly namespaces?: string[] };
  readonly job: Required<Job>;
}

export async function createOperator(job: Required<Job>): Promise<Operator> {
  const { name = 'bench', leaseDurationMs, namespace } = job;
  const timings = leaseDurationMs && {
    leaseDurationMs,
    renewDeadlineMs: (leaseDurationMs * 2) / 3,
    retryPeriodMs: (leaseDurationMs * 2) / 15,
  };
  const manager = createManager({
    name,
    leaderElection: ['lead', 'idle', 'scale', 'terms', 'tenants', 'shards'].includes(job.work) && (timings || true),
    sharding: job.shards ? { shards: job.shards } : undefined,
    probes: { host: '127.0.0.1', port: 0 },
    metrics: { host: '127.0.0.1', port: 0 },
    logger: createLogger({ level: job.work === 'terms' ? 'error' : 'warn' }),
  });
  const Widget = defineResource({
    group: 'bench.example.com',
    version: 'v1',
    kind: 'Widget',
    plural: 'widgets',
    spec: job.schema ? await widgetSchema() : undefined,
  });
  const resource = (job.kind === 'pods' ? Pod : Widget) as unknown as Resource<Cached>;
  return { manager, resource, scope: namespace ? { namespaces: [namespace] } : {}, job };
}

async function widgetSchema() {
  const { z } = await import('zod');
  return z.object({
    owner: z.string(),
    image: z.string(),
    replicas: z.int(),
    description: z.string().optional(),
    endpoints: z.array(z.object({ host: z.string(), port: z.int(), tls: z.boolean() })).optional(),
    settings: z.record(z.string(), z.string()).optional(),
  });
}

/** Declares the informer and its index. */
export function createPeer({ manager, resource, scope, job }: Operator): Peer & { informer: Informer<Cached> } {
  const informer = manager.cache.informer(resource, scope);
  const index = informer.index('bench', indexValue);
  return {
    informer,
    start: () => manager.start(),
    list: () => informer.list(),
    get: (key) => informer.get(key),
    lookUp: (value) => index.get(value),
    onUpdate: (handle) => void informer.subscribe((event) => event.type === 'updated' && handle(event.object)),
    writeStatuses() {
      manager.controller(resource, {
        ...scope,
        concurrency: job.concurrency,
        reconcile(_widget, { status }) {
          status.set({ revision: job.name });
          status.condition('Ready', true, 'Reconciled', job.name);
        },
      });
    },
  };
}
