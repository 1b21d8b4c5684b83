import { createService, type Runnable, type RunnableOptions } from '@keelson/lifecycle';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import type { ReplicaContext } from './checkpoints.js';
import { placeHooks } from './hooks.js';
import type { Manager } from './manager.js';
import { checkManagerOptions, type ManagerOptions } from './options.js';
import { createParts } from './parts.js';
import { createSequence } from './sequence.js';

/**
 * Opens no socket, timer or file until `start()` or `run()`.
 *
 * @example
 * const manager = createManager({ name: 'shop' });
 * manager.controller(ConfigMap, { reconcile: ({ metadata }, { log }) => log.info(metadata.name) });
 * await manager.run();
 */
export function createManager(options: ManagerOptions): Manager {
  checkManagerOptions(options);
  const { name, onStartFailures } = options;
  const parts = createParts(options);
  const { hooks, webhooks, election, controllers, leaderWork, shutdownGraceMs, telemetry } = parts;
  const sequence = createSequence(parts, (): Promise<void> => service.start());
  const service = createService({ name, ...sequence, onStartFailures, shutdownGraceMs, telemetry });

  function add(runnable: Runnable<ReplicaContext>, given: RunnableOptions & { readonly runOn: string }) {
    const { runOn, ...rest } = given ?? {};
    checkOptions(
      `runnable "${runnable?.name}"`,
      { runOn },
      { runOn: option.required(option.oneOf('every-replica', 'leader', 'shard')) },
    );
    return (runOn === 'leader' ? leaderWork : runOn === 'shard' ? parts.shardWork : parts.runnables).add(
      runnable,
      rest,
    );
  }

  return {
    ...service,
    client: parts.client.derive({ guard: election.guard }),
    cache: { informer: parts.cache.informer, lagging: parts.cache.lagging },
    hooks: placeHooks(hooks, parts.shards?.hooks),
    shardBy: parts.cache.sharding.shardBy,
    webhooks: webhooks.routes,
    events: { about: parts.recorder.about },
    status: parts.status,
    metrics: parts.metrics,
    get ports() {
      return {
        probes: parts.probeServer?.port,
        metrics: parts.metricsServer?.port,
        webhooks: webhooks.declaration()?.port,
      };
    },
    add: add as Manager['add'],
    controller: controllers.controller,
    cluster: parts.clusters.cluster,
    intercept: telemetry.tracer.intercept,
    requires: parts.required.add,
    declarations: () => ({
      name,
      access: [...parts.access(), ...election.access(), ...webhooks.access()],
      leaderElection: election.lease,
      hasLeaderWork: leaderWork.size > 0 || hooks.has('beforeLeaderCacheSync', 'afterLeaderCacheSync'),
      finalizers: controllers.finalizers(),
      standardStatus: controllers.standardStatus(),
      probesPort: parts.probeServer?.port,
      metricsPort: parts.metricsServer?.port,
      webhooks: webhooks.declaration(),
      shutdownGraceMs,
    }),
  };
}
