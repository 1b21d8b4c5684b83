import type { Cache } from '@keelson/cache';
import type { ShardKey } from '@keelson/cache/internal';
import type { Client, Declarations, KubeObject, Resource } from '@keelson/client';
import type { RequiredAccess } from '@keelson/client/internal';
import type { EventRecorder } from '@keelson/controller';
import type { Cluster as AnyCluster, ClusterOptions, Controllers } from '@keelson/controller/internal';
import type { Term } from '@keelson/leader-election';
import type { Runnable, RunnableHandle, RunnableOptions, Service, Tracer } from '@keelson/lifecycle';
import type { MetricsRegistry, Status } from '@keelson/status';
import type { Webhooks } from '@keelson/webhook';
import type { LeaderContext, ReplicaContext, ShardContext } from './checkpoints.js';
import type { ManagerHooks } from './hooks.js';

export type Cluster = AnyCluster<Term>;

export interface Manager extends Service, Controllers<Term>, Pick<Tracer, 'intercept'> {
  /** Its writes show in the cache at once. It refuses them from the end of a term until that term's work has settled. */
  readonly client: Client;
  readonly cache: Pick<Cache, 'informer' | 'lagging'>;
  readonly hooks: ManagerHooks;
  /** Routes are declared before the start. */
  readonly webhooks: Webhooks;
  readonly events: Pick<EventRecorder, 'about'>;
  readonly status: Omit<Status, 'reporter' | 'readyWhileStarting'>;
  readonly metrics: MetricsRegistry;
  /** The ports of the servers that were asked for. A port of 0 is filled in at the start. */
  readonly ports: { readonly probes?: number; readonly metrics?: number; readonly webhooks?: number };

  /** Works on a running manager too. A leader's runnable is started anew in each term. */
  add(runnable: Runnable<LeaderContext>, options: RunnableOptions & { readonly runOn: 'leader' }): RunnableHandle;
  add(runnable: Runnable<ShardContext>, options: RunnableOptions & { readonly runOn: 'shard' }): RunnableHandle;
  add(
    runnable: Runnable<ReplicaContext>,
    options: RunnableOptions & { readonly runOn: 'every-replica' },
  ): RunnableHandle;

  /** Gives a kind's objects their key for sharding, in place of their namespace and name. Call it before the start. */
  shardBy<T extends KubeObject>(resource: Resource<T>, key: ShardKey<NoInfer<T>>): void;
  /** Another cluster, whose controllers run under this one's Lease. Works on a running manager too. */
  cluster(name: string, options: ClusterOptions): Cluster;
  /** Declares rights that the manager cannot see, such as those for your own calls on a client. */
  requires(...access: RequiredAccess[]): void;
  /** What this operator asks of a cluster, for `@keelson/manifests`. It needs no cluster. */
  declarations(): Declarations;
}
