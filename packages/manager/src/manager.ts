import type { Informers } from '@keelson/cache';
import type { Access, Client, Declarations, KubeObject, Resource } from '@keelson/client';
import type { Controller, ControllerOptions, EventRecorder } from '@keelson/controller';
import type { HookRegistry } from '@keelson/hooks';
import type { Term } from '@keelson/leader-election';
import type { Prerequisite, Runnable, RunnableOptions, Service } from '@keelson/lifecycle';
import type { MetricsRegistry, Status } from '@keelson/status';
import type { Webhooks } from '@keelson/webhook';
import type { Checkpoints, LeaderContext, ReplicaContext } from './checkpoints.js';

export type ControllerHandle = Prerequisite & Pick<Controller, 'trigger'>;

interface Critical {
  /** Whether `/readyz` fails while it is down, and `/healthz` once it has failed for good. @defaultValue false */
  readonly critical?: boolean;
}

export interface Manager extends Service {
  /** Its writes show in the cache at once. It refuses them from the end of a term until that term's work has settled. */
  readonly client: Client;
  readonly cache: Informers;
  readonly hooks: HookRegistry<Checkpoints>;
  /** Routes are declared before the start. */
  readonly webhooks: Webhooks;
  readonly events: Pick<EventRecorder, 'about'>;
  readonly status: Omit<Status, 'reporter'>;
  readonly metrics: MetricsRegistry;
  /** The ports of the servers that were asked for. A port of 0 is filled in at the start. */
  readonly ports: { readonly probes?: number; readonly metrics?: number; readonly webhooks?: number };

  /** Works on a running manager too. A leader's runnable is started anew in each term. */
  add(runnable: Runnable<LeaderContext>, options: RunnableOptions & { readonly runOn: 'leader' }): Prerequisite;
  add(runnable: Runnable<ReplicaContext>, options: RunnableOptions & { readonly runOn: 'every-replica' }): Prerequisite;

  /** Works on a running manager too. It runs on the leader unless told otherwise. */
  controller<T extends KubeObject>(
    resource: Resource<T>,
    options: ControllerOptions<T, { readonly term: Term }> & Critical & { readonly runOn?: 'leader' },
  ): ControllerHandle;
  controller<T extends KubeObject>(
    resource: Resource<T>,
    options: ControllerOptions<T> & Critical & { readonly runOn: 'every-replica' },
  ): ControllerHandle;

  /** Declares rights that the manager cannot see, such as those for your own calls on a client. */
  requires(...access: Access[]): void;
  /** What this operator asks of a cluster, for `@keelson/manifests`. It needs no cluster. */
  declarations(): Declarations;
}
