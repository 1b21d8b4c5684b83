import { createCache } from '@keelson/cache';
import { createClient } from '@keelson/client';
import { createEventRecorder } from '@keelson/controller';
import { createHooks } from '@keelson/hooks';
import { createElector, createSoleElector } from '@keelson/leader-election';
import { createGroup } from '@keelson/lifecycle';
import { resolveTelemetry } from '@keelson/lifecycle/internal';
import { createLogger, createMetrics, createStatus, createStatusServer } from '@keelson/status';
import { createWebhookServer } from '@keelson/webhook';
import { CHECKPOINTS, type Checkpoints, type LeaderContext, type ReplicaContext } from './checkpoints.js';
import type { LeaderElectionOptions, ManagerOptions } from './options.js';

export type Parts = ReturnType<typeof createParts>;

/** Everything that a manager is made of, wired together and not yet started. */
export function createParts(options: ManagerOptions) {
  const { name, kubeconfig, probes, onFailure, shutdownGraceMs = 25_000, shutdownDelayMs = 5_000 } = options;
  const log = options.logger ?? createLogger({ name });
  const status = createStatus({ name, telemetry: { log } });
  const metrics = createMetrics({ status, telemetry: { log } });
  const telemetry = resolveTelemetry({ log, metrics, status: status.reporter });
  const client = createClient({ name, kubeconfig, telemetry });

  const election = options.leaderElection ? (Object(options.leaderElection) as LeaderElectionOptions) : undefined;
  const { onLoss, ...electionOptions } = election ?? {};
  const sharePort = probes?.port && probes.port === options.metrics?.port && probes.host === options.metrics.host;
  return {
    name,
    election,
    stopsOnLoss: onLoss === 'stop',
    shutdownGraceMs,
    shutdownDelayMs,
    telemetry,
    status,
    metrics,
    client,
    cache: createCache({ client, onFailure, syncTimeoutMs: options.cacheSyncTimeoutMs, telemetry }),
    hooks: createHooks<Checkpoints>({ checkpoints: CHECKPOINTS, onFailure, telemetry }),
    recorder: createEventRecorder({ client, name, telemetry }),
    webhooks: createWebhookServer({ ...options.webhooks, name, client, telemetry }),
    elector: election
      ? createElector({ ...electionOptions, client, name, telemetry })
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
