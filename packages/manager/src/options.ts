import type { ClientOptions, Namespaces } from '@keelson/client';
import { namespacesOption } from '@keelson/client/internal';
import type { LeaderElectionOptions, ShardingOptions } from '@keelson/leader-election/internal';
import type { FailurePolicy, ServiceOptions } from '@keelson/lifecycle';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import { OBSERVABILITY_RULES, type ObservabilityOptions } from '@keelson/status/internal';
import type { OperatorWebhookOptions } from '@keelson/webhook/internal';

export interface ManagerOptions extends ObservabilityOptions {
  /** Names the field managers, the generated manifests and, by default, the Lease. */
  readonly name: string;
  /** A path, `{ text }`, or a client-node `KubeConfig`. @defaultValue `KUBECONFIG`, the pod's account, the home file */
  readonly kubeconfig?: ClientOptions['kubeconfig'];
  /** For every namespaced informer, controller, watch and right that names none. @defaultValue 'all' */
  readonly namespaces?: Namespaces;
  /** @defaultValue on in a pod, unless `kubeconfig` is given */
  readonly leaderElection?: boolean | LeaderElectionOptions;
  /** Makes the replicas share what is declared with `runOn: 'shard'`. @defaultValue the leader has it all */
  readonly sharding?: ShardingOptions;
  /** The server runs only if a route is declared. @defaultValue port 9443, with self-managed certificates */
  readonly webhooks?: OperatorWebhookOptions;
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
}

export function checkManagerOptions(options: ManagerOptions): void {
  checkOptions('createManager', options, {
    name: option.required(option.text),
    kubeconfig: option.any,
    namespaces: namespacesOption,
    leaderElection: option.any,
    sharding: option.object,
    webhooks: option.object,
    onFailure: option.policy,
    onStartFailures: option.function,
    cacheSyncTimeoutMs: option.duration,
    shutdownGraceMs: option.duration,
    shutdownDelayMs: option.delay,
    ...OBSERVABILITY_RULES,
  });
}
