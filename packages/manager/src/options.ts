import type { ClientOptions } from '@keelson/client';
import type { ElectionOptions } from '@keelson/leader-election';
import type { FailurePolicy, Logger, ServiceOptions } from '@keelson/lifecycle';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import type { StatusServerOptions } from '@keelson/status';
import type { WebhookServerOptions } from '@keelson/webhook';

export interface Address {
  /** 0 picks a free port. */
  readonly port: number;
  /** @defaultValue every interface */
  readonly host?: string;
}

export interface LeaderElectionOptions extends ElectionOptions {
  /** The Lease's. @defaultValue the manager's name */
  readonly name?: string;
  /** Whether losing the Lease leads to another campaign, or stops the manager with an error. @defaultValue 'campaign' */
  readonly onLoss?: 'campaign' | 'stop';
}

export interface ManagerOptions {
  /** Names the field managers, the generated manifests and, by default, the Lease. */
  readonly name: string;
  /** A path, or a client-node `KubeConfig`. @defaultValue `KUBECONFIG`, then the pod's own account, then the home file */
  readonly kubeconfig?: ClientOptions['kubeconfig'];
  /** @defaultValue on in a pod, unless `kubeconfig` is given */
  readonly leaderElection?: boolean | LeaderElectionOptions;
  /** Serves `/healthz`, `/readyz` and `/statusz`. @defaultValue off */
  readonly probes?: Address & Pick<StatusServerOptions, 'details'>;
  /** Serves `/metrics`. @defaultValue off */
  readonly metrics?: Address;
  /** The server runs only if a route is declared. @defaultValue port 9443, with self-managed certificates */
  readonly webhooks?: Pick<WebhookServerOptions, 'port' | 'host' | 'certificates'>;
  /** For every runnable, controller, hook and informer that has no policy of its own. @defaultValue 'fail' */
  readonly onFailure?: FailurePolicy;
  /** Sees every failure of a start together. Return `'fail'`, or throw, to fail a start that would have gone on. */
  readonly onStartFailures?: ServiceOptions['onStartFailures'];
  /** How long a `'fail'` informer keeps trying to sync. @defaultValue 120_000 */
  readonly cacheSyncTimeoutMs?: number;
  /** Bounds the whole stop. @defaultValue 25_000 */
  readonly shutdownGraceMs?: number;
  /** How long webhooks serve on after readiness drops, while Services catch up. @defaultValue 5_000 */
  readonly shutdownDelayMs?: number;
  /** @defaultValue JSON lines on stderr, or readable ones on a terminal */
  readonly logger?: Logger;
}

export function checkManagerOptions(options: ManagerOptions): void {
  const methods = ['debug', 'info', 'warn', 'error', 'child'];
  checkOptions('createManager', options, {
    name: option.required(option.text),
    kubeconfig: option.any,
    leaderElection: option.rule('true, false or an object', (value) => !option.boolean(value) || !option.object(value)),
    probes: option.object,
    metrics: option.object,
    webhooks: option.object,
    onFailure: option.policy,
    onStartFailures: option.function,
    cacheSyncTimeoutMs: option.duration,
    shutdownGraceMs: option.duration,
    shutdownDelayMs: option.delay,
    logger: option.rule(`a logger with ${methods.join(', ')}`, (value) =>
      methods.every((name) => name in Object(value)),
    ),
  });
  const address = { port: option.required(option.port), host: option.text };
  if (options.probes) checkOptions('probes', options.probes, { ...address, details: option.any });
  if (options.metrics) checkOptions('metrics', options.metrics, address);
  const { onLoss } = Object(options.leaderElection) as LeaderElectionOptions;
  for (const [part, own] of [
    ['leaderElection', 'access'],
    ['webhooks', 'name'],
  ] as const) {
    // These parts check their own options, but would never see the ones that the manager sets.
    const taken = [own, 'client', 'telemetry'].find((key) => key in Object(options[part]));
    if (taken) throw new TypeError(`${part}: unknown option "${taken}" (it uses the manager's)`);
  }
  checkOptions('leaderElection', { onLoss }, { onLoss: option.oneOf('campaign', 'stop') });
}
