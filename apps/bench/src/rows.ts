import type { Sizes } from './sizes.js';

export interface Row {
  readonly id: string;
  readonly work: string;
  readonly unit: string;
  /** Marks a row that is compared. It holds the most that Keelson's median may be, over each peer's. */
  readonly ratios?: { readonly controllerRuntime?: number; readonly clientNode?: number };
  /** The most that Keelson's figure may be. */
  readonly limit?: number;
  /** The least that it may be, where more is better. */
  readonly least?: number;
  /** The limit holds for every run, not only for the median. */
  readonly everyRun?: boolean;
}

export const CRASH_LEASE_MS = 3_000;
/** The part of the long reconcile that is warm-up. */
export const WARM_SHARE = 5 / 8;

/** In the order of the report: the comparison first, then what is asked of Keelson alone. */
export function describeRows(sizes: Sizes): Row[] {
  const n = (name: keyof Sizes, share = 1) => Math.ceil(sizes[name] * share).toLocaleString('en-US');
  const versus = (id: string, work: string, unit: string, controllerRuntime?: number, clientNode?: number): Row => {
    return { id, work, unit, ratios: { controllerRuntime, clientNode } };
  };
  const alone = (id: string, work: string, unit: string, limit?: number): Row => ({ id, work, unit, limit });
  const always = (...row: Parameters<typeof alone>): Row => ({ ...alone(...row), everyRun: true });
  const objects = `${n('manyObjects', 0.1)} to ${n('manyObjects')} objects`;
  const keys = `${n('manyKeys', 0.1)} to ${n('manyKeys')} keys`;
  return [
    versus('operator-cpu', `An operator of ${n('owners')} owners with three children each: CPU`, 's', 1),
    versus('operator-rss', 'The same operator: peak RSS', 'MiB', 1.5),
    versus('operator-requests', 'The same operator: API requests', 'requests', 1),
    versus('sync-cr-cpu', `Cold sync of ${n('widgets')} custom resources: CPU`, 's', 1, 0.7),
    versus('sync-cr-rss', `Cold sync of ${n('widgets')} custom resources: peak RSS`, 'MiB', 1, 0.45),
    versus('sync-cr-rss-tuned', 'The same, each tuned for memory: peak RSS', 'MiB'),
    versus('sync-pod-cpu', `Cold sync of ${n('pods')} Pods: CPU`, 's', 2, 0.45),
    versus('sync-pod-rss', `Cold sync of ${n('pods')} Pods: peak RSS`, 'MiB', 0.8, 0.3),
    versus('watch-cr-cpu', 'Watch: CPU per custom-resource event', 'µs', 0.25, 0.7),
    versus('watch-pod-cpu', 'Watch: CPU per Pod event', 'µs', 1.3, 0.7),
    versus('reconcile-cpu', 'Reconcile with a status write: CPU per object', 'µs', 1.2, 0.2),
    versus(
      'reconcile-warm-cpu',
      `Reconcile with a status write, after ${n('long', WARM_SHARE)} others: CPU`,
      'µs',
      0.8,
    ),
    versus('read', 'Cached read', 'µs', 0.1),
    versus('handover', 'Clean hand-over: SIGTERM to the next reconcile', 'ms', 0.05),

    alone('handover-small', `Clean hand-over with ${n('small')} cached objects`, 'ms', 100),
    alone('handover-large', `Clean hand-over with ${n('widgets')} cached objects`, 'ms', 1_000),
    alone('handover-namespaces', `Clean hand-over with ${n('namespaces')} namespaces of eight kinds`, 'ms', 2_000),
    alone('namespace-join', 'One more namespace: from its label to its first reconcile', 'ms'),
    alone('namespace-join-lists', 'Lists that it takes', 'lists', 8),
    always('takeover', `Takeover after SIGKILL, on a Lease of ${CRASH_LEASE_MS / 1_000} s`, 'ms', CRASH_LEASE_MS + 500),
    always('stall-sync', `Longest stall in a sync of ${n('manyObjects')} objects`, 'ms', 50),
    always('stall-relist', 'Longest stall in their relist', 'ms', 50),
    always('stall-resync', 'Longest stall in their resync', 'ms', 50),
    always('terms-lost', 'Times that the Lease was lost meanwhile', 'terms', 0),
    alone('growth-time', `Sync time, from ${objects}`, 'times', 11),
    alone('growth-memory', `Peak RSS above idle, from ${objects}`, 'times', 11),
    alone('queue-time', `Time to fill and drain the queue, from ${keys}`, 'times'),
    alone('queue-memory', `Heap of the queue, from ${keys}`, 'times', 11),
    alone('idle-rss', 'RSS of an idle leader in a pod', 'MiB', 70),
    alone('kubeconfig-rss', 'Extra RSS when it connects through a kubeconfig', 'MiB'),
    alone('kubeconfig-cpu', 'Extra CPU to start through a kubeconfig', 'ms'),
    alone('schema-cpu', `CPU that the schema adds to a sync of ${n('widgets')} custom resources`, 's'),
    alone('heap-events', `Heap growth across ${n('soakEvents')} events`, 'MiB', 1),
    alone('heap-reconciles', `Heap growth across ${n('soakPasses')} reconciles`, 'MiB', 1),
    alone('heap-terms', `Heap growth across ${n('soakTerms')} terms`, 'MiB', 1),
    alone('shard-throughput-one', 'Passes that wait 50 ms, on one replica with four workers', 'per s'),
    { ...alone('shard-throughput', 'The same on five, with 64 shards', 'times'), least: 4 },
    alone('shard-cpu-one', 'CPU of one replica, per pass that computes for 2 ms', 'µs'),
    alone('shard-cpu', 'The same for the busiest of five, under the same load', 'times', 0.35),
    alone('shard-heap-one', `Heap above idle of one replica, with ${n('sharded')} objects`, 'MiB'),
    alone('shard-heap', 'The same for the largest of five', 'times', 0.3),
    alone('shard-move-one', `Gap in a clean hand-over of those ${n('sharded')}, under writes`, 'ms'),
    alone('shard-move', 'The same for a shard that moves', 'ms', 100),
  ];
}
