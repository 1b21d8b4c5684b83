import { createLogger, type ManagerOptions } from '@keelson/manager';
import { InvalidArgumentError, Option, type Command } from 'commander';
import parseDuration from 'parse-duration';
import { OPERATOR } from './api.js';

export type Settings = Omit<ManagerOptions, 'name'>;

type BindAddress = NonNullable<Settings['probes']> | 'off';

const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;

export interface Flags {
  readonly kubeconfig?: string;
  readonly leaderElect?: boolean;
  readonly leaderElectResourceNamespace?: string;
  readonly leaderElectLeaseDuration?: number;
  readonly leaderElectRenewDeadline?: number;
  readonly leaderElectRetryPeriod?: number;
  readonly leaderElectFence?: boolean;
  readonly cacheSyncTimeout?: number;
  readonly healthProbeBindAddress?: BindAddress;
  readonly metricsBindAddress?: BindAddress;
  readonly webhookBindAddress?: BindAddress;
  readonly webhookCertPath?: string;
  readonly logLevel?: (typeof LOG_LEVELS)[number];
}

export function addFlags(command: Command): Command {
  return command
    .option('--kubeconfig <file>', "default: KUBECONFIG, then the pod's own account, then ~/.kube/config")
    .option('--leader-elect [bool]', 'campaign for a Lease (default: in a pod, unless --kubeconfig is given)', boolean)
    .option('--leader-elect-resource-namespace <namespace>', "the Lease's namespace (default: the operator's own)")
    .option(
      '--leader-elect-lease-duration <duration>',
      'how long a standby waits on a silent leader (default: 15s)',
      duration,
    )
    .option('--leader-elect-renew-deadline <duration>', 'how long a leader goes on unrenewed (default: 10s)', duration)
    .option('--leader-elect-retry-period <duration>', 'how often the Lease is renewed (default: 2s)', duration)
    .option(
      '--leader-elect-fence [bool]',
      "have the API server refuse a past leader's writes (default: where its policy is installed)",
      boolean,
    )
    .option('--cache-sync-timeout <duration>', 'how long to try to fill the cache (default: 2m)', duration)
    .option(
      '--health-probe-bind-address <address>',
      '/healthz, /readyz and /statusz; 0 is off (default: :8081)',
      address,
    )
    .option('--metrics-bind-address <address>', '/metrics (default: off)', address)
    .option('--webhook-bind-address <address>', 'the admission webhook (default: off)', address)
    .option('--webhook-cert-path <folder>', 'holds tls.crt and tls.key (default: self-managed certificates)')
    .addOption(new Option('--log-level <level>', 'the least that is logged (default: info)').choices(LOG_LEVELS));
}

export function toSettings(flags: Flags): Settings {
  const served = (given: BindAddress | undefined) => (given === 'off' ? undefined : given);
  const webhooks = served(flags.webhookBindAddress);
  if (flags.leaderElectFence && !flags.leaderElect) throw new Error('--leader-elect-fence needs --leader-elect');
  // In a pod the manager would elect all the same, and these flags would be dropped without a word.
  if (flags.leaderElect === undefined && Object.keys(flags).some((name) => name.startsWith('leaderElect'))) {
    throw new Error('the --leader-elect-* flags need --leader-elect');
  }
  return {
    kubeconfig: flags.kubeconfig,
    logger: flags.logLevel && createLogger({ name: OPERATOR, level: flags.logLevel }),
    leaderElection: flags.leaderElect && {
      namespace: flags.leaderElectResourceNamespace,
      leaseDurationMs: flags.leaderElectLeaseDuration,
      renewDeadlineMs: flags.leaderElectRenewDeadline,
      retryPeriodMs: flags.leaderElectRetryPeriod,
      fence: flags.leaderElectFence,
    },
    cacheSyncTimeoutMs: flags.cacheSyncTimeout,
    probes: served(flags.healthProbeBindAddress ?? { port: 8081 }),
    metrics: served(flags.metricsBindAddress),
    webhooks: webhooks && { ...webhooks, certificates: { directory: flags.webhookCertPath } },
  };
}

/** The manager's errors name its options, and whoever reads ours has typed flags. */
export function inTermsOfFlags(message: string): string {
  return message
    .replace('leaseDurationMs', '--leader-elect-lease-duration')
    .replace('renewDeadlineMs', '--leader-elect-renew-deadline')
    .replace('retryPeriodMs', '--leader-elect-retry-period')
    .replace('createNamespace', '--create-namespace')
    .replace('cacheSyncTimeoutMs', '--cache-sync-timeout')
    .replace('leaderElection: namespace', '--leader-elect-resource-namespace');
}

export function boolean(text: string): boolean {
  if (text !== 'true' && text !== 'false') throw new InvalidArgumentError('Write true or false.');
  return text === 'true';
}

function duration(text: string): number {
  // The parser alone would take a bare 15 for milliseconds.
  const ms = /^(\d+(\.\d+)?(ms|s|m|h))+$/.test(text) && parseDuration(text);
  if (!ms) throw new InvalidArgumentError('Write a duration above zero, such as 15s or 500ms.');
  return ms;
}

function address(text: string): BindAddress {
  if (text === '0') return 'off';
  const everywhere = text.startsWith(':');
  const url = URL.parse(`tcp://${everywhere ? 'any' : ''}${text}`);
  if (!url?.port || !text.endsWith(`:${url.port}`)) {
    throw new InvalidArgumentError('Write an address such as 127.0.0.1:8081 or :8081, or 0 for none.');
  }
  return { port: Number(url.port), host: everywhere ? undefined : url.hostname.replace(/^\[|\]$/g, '') };
}
