import { createMultiClusterCache } from '@keelson/cache/internal';
import { createClient, type Access } from '@keelson/client';
import { AccessList } from '@keelson/client/internal';
import { createEventRecorder } from '@keelson/controller';
import { createClusters, createControllerSet } from '@keelson/controller/internal';
import { createHooks } from '@keelson/hooks';
import type { Term } from '@keelson/leader-election';
import { createElection, electsLeader } from '@keelson/leader-election/internal';
import { createGroup } from '@keelson/lifecycle';
import { SHUTDOWN_GRACE_MS, Stage } from '@keelson/lifecycle/internal';
import { createObservability } from '@keelson/status/internal';
import { createOperatorWebhooks } from '@keelson/webhook/internal';
import { checkpointsOver, type Checkpoints, type ReplicaContext } from './checkpoints.js';
import type { ManagerOptions } from './options.js';
import { createShards } from './shards.js';

export type Parts = ReturnType<typeof createParts>;

/** Everything that a manager is made of, wired together and not yet started. */
export function createParts(options: ManagerOptions) {
  const {
    name,
    kubeconfig,
    namespaces,
    sharding,
    onFailure,
    shutdownGraceMs = SHUTDOWN_GRACE_MS,
    shutdownDelayMs = 5_000,
  } = options;
  const observability = createObservability(name, options);
  const { telemetry } = observability;
  const client = createClient({ name, kubeconfig, telemetry });
  const hasKubeconfig = kubeconfig !== undefined;
  const sharded = Boolean(sharding) && electsLeader(options.leaderElection, hasKubeconfig);
  const cache = createMultiClusterCache(
    {
      client,
      namespaces,
      onFailure,
      syncTimeoutMs: options.cacheSyncTimeoutMs,
      telemetry,
    },
    { sharded },
  );
  const hooks = createHooks<Checkpoints>({ checkpoints: checkpointsOver(cache), onFailure, telemetry });
  const recorder = createEventRecorder({ client, name, telemetry });
  const webhooks = createOperatorWebhooks(options.webhooks, { name, client, telemetry });

  const stopping = new AbortController();
  const group = (stage: number) =>
    createGroup<ReplicaContext>({ stage, onFailure, closed: stopping.signal, telemetry });
  const [runnables, leaderWork] = [group(Stage.runnables), group(Stage.leaderWork)];
  // Apart from the runnables, as they stop taking work as soon as the drain begins.
  const replicaControllers = group(Stage.runnables);
  const shards = sharded ? createShards({ client, cache, onFailure, closed: stopping.signal, telemetry }) : undefined;
  const shardWork = shards?.runnables ?? leaderWork;
  const placement = {
    operator: name,
    groups: { leader: leaderWork, shard: shardWork, 'every-replica': replicaControllers },
    cache,
    telemetry,
  };
  const controllers = createControllerSet<Term>({ ...placement, recorder });

  const required = new AccessList(namespaces);
  required.add(...recorder.access());
  const access = (): Access[] => [...cache.access(), ...controllers.access(), ...required.all];
  const host = { name, client, access, hasKubeconfig, sharding, graceMs: shutdownGraceMs, telemetry };
  const election = createElection(options.leaderElection, host);
  const clusters = createClusters<Term>({ ...placement, runnables, guard: election.guard });
  return {
    ...observability,
    shutdownGraceMs,
    shutdownDelayMs,
    stopping,
    client,
    cache,
    hooks,
    recorder,
    webhooks,
    election,
    runnables,
    replicaControllers,
    leaderWork,
    shards,
    shardWork,
    controllers,
    clusters,
    required,
    access,
  };
}
