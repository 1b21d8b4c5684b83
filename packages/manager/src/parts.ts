import { createCache } from '@keelson/cache';
import { createClient, type Access } from '@keelson/client';
import { runsInPod } from '@keelson/client/internal';
import { createEventRecorder } from '@keelson/controller';
import { createHooks } from '@keelson/hooks';
import { createElector, createSoleElector } from '@keelson/leader-election';
import { createGroup } from '@keelson/lifecycle';
import { resolveTelemetry } from '@keelson/lifecycle/internal';
import { createLogger, createMetrics, createStatus, createStatusServer } from '@keelson/status';
import { createWebhookServer } from '@keelson/webhook';
import { checkpointsOver, type Checkpoints, type LeaderContext, type ReplicaContext } from './checkpoints.js';
import type { LeaderElectionOptions, ManagerOptions } from './options.js';

export type Parts = ReturnType<typeof createParts>;

/** Everything that a manager is made of, wired together and not yet started. */
export function createParts(options: ManagerOptions, access: () => readonly Access[]) {
  const { name, kubeconfig, probes, onFailure, shutdownGraceMs = 25_000, shutdownDelayMs = 5_000 } = options;
  const log = options.logger ?? createLogger({ name });
  const status = createStatus({ name, telemetry: { log } });
  const metrics = createMetrics({ status, telemetry: { log } });
  const telemetry = resolveTelemetry({ log, metrics, status: status.reporter });
  const client = createClient({ name, kubeconfig, telemetry });
  const cache = createCache({ client, onFailure, syncTimeoutMs: options.cacheSyncTimeoutMs, telemetry });

  // A program that names its own cluster, as a test does, acts alike on a laptop and in a CI pod.
  const { leaderElection = runsInPod() && kubeconfig === undefined } = options;
  const { onLoss, name: leaseName = name, ...electionOptions } = Object(leaderElection) as LeaderElectionOptions;
  const { namespace, fence = true } = electionOptions;
  const byDefault = options.leaderElection === undefined;
  const sharePort = probes?.port && probes.port === options.metrics?.port && probes.host === options.metrics.host;
  return {
    name,
    election: leaderElection !== false,
    electsByDefault: leaderElection && byDefault,
    /** What it contends for once deployed. Manifests are generated outside a pod, where it may not elect. */
    lease: options.leaderElection === false ? undefined : { name: leaseName, namespace, fence, byDefault },
    access,
    stopsOnLoss: onLoss === 'stop',
    shutdownGraceMs,
    shutdownDelayMs,
    telemetry,
    status,
    metrics,
    client,
    /** Each keeps writes of `manager.client` back, by throwing. */
    guards: new Set<() => void>(),
    cache,
    hooks: createHooks<Checkpoints>({ checkpoints: checkpointsOver(cache), onFailure, telemetry }),
    recorder: createEventRecorder({ client, name, telemetry }),
    webhooks: createWebhookServer({ ...options.webhooks, name, client, telemetry }),
    elector: leaderElection
      ? createElector({ ...electionOptions, client, name: leaseName, access, telemetry })
      : createSoleElector({ client, name, telemetry }),
    probeServer:
      probes && createStatusServer({ ...probes, status, metrics: sharePort ? metrics : undefined, telemetry }),
    metricsServer:
      options.metrics && !sharePort ? createStatusServer({ ...options.metrics, metrics, telemetry }) : undefined,
    replicaRunnables: createGroup<ReplicaContext>({ onFailure, telemetry }),
    /** Apart from the runnables, as they stop taking work as soon as the drain begins. */
    replicaControllers: createGroup<ReplicaContext>({ onFailure, telemetry }),
    leaderWork: createGroup<LeaderContext>({ onFailure, telemetry }),
  };
}
