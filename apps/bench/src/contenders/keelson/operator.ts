import {
  createLogger,
  createManager,
  Pod,
  type Informer,
  type KubeObject,
  type Manager,
  type Resource,
} from '@keelson/manager';
import { indexValue, type Item } from '../digest.js';
import type { Peer } from '../peer.js';
import type { Job } from '../protocol.js';
import { defineWidget } from './resources.js';

export type Cached = KubeObject & Item;

export interface Operator {
  readonly manager: Manager;
  readonly resource: Resource<Cached>;
  readonly scope: { readonly namespaces?: string[] };
  readonly job: Required<Job>;
}

export function createOperator(job: Required<Job>): Operator {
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
    // Five lists at once take two cores longer than the default allows, and a move that cannot wait for them is not clean.
    shutdownGraceMs: job.shards ? 120_000 : undefined,
    probes: { host: '127.0.0.1', port: 0 },
    metrics: { host: '127.0.0.1', port: 0 },
    logger: createLogger({ level: job.work === 'terms' ? 'error' : 'warn' }),
  });
  const defined = job.kind === 'pods' ? Pod : defineWidget({ schema: !job.bare });
  const resource = defined as unknown as Resource<Cached>;
  return { manager, resource, scope: namespace ? { namespaces: [namespace] } : {}, job };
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
