import { startDaemon, type Host } from './daemon.js';
import { uniqueName } from './unique-name.js';

/** Durations are written as in Go (`'4s'`), or are numbers of milliseconds. */
export interface SchedulerOptions {
  leaseNamespace: string;
  leaseName: string;
  /** @defaultValue '4s' */
  leaseDuration?: string | number;
  /** @defaultValue '3s' */
  renewDeadline?: string | number;
  /** @defaultValue '1s' */
  retryPeriod?: string | number;
}

/** A real kube-scheduler, run for its client-go leader election. */
export interface Scheduler {
  /** The exit code, or `null` after death by signal. It exits 1 when it loses the Lease. */
  readonly exited: Promise<number | null>;
  /** Resolves as `exited` does. SIGTERM, the default, releases the Lease; SIGKILL leaves it to expire. */
  stop(signal?: NodeJS.Signals): Promise<number | null>;
}

export async function startScheduler(host: Host, kubeconfig: string, options: SchedulerOptions): Promise<Scheduler> {
  const { leaseNamespace, leaseName, leaseDuration = '4s', renewDeadline = '3s', retryPeriod = '1s' } = options;
  const duration = (value: string | number) => (typeof value === 'number' ? `${value}ms` : value);
  const flags = [
    `--kubeconfig=${kubeconfig}`,
    '--secure-port=0',
    `--leader-elect-resource-namespace=${leaseNamespace}`,
    `--leader-elect-resource-name=${leaseName}`,
    `--leader-elect-lease-duration=${duration(leaseDuration)}`,
    `--leader-elect-renew-deadline=${duration(renewDeadline)}`,
    `--leader-elect-retry-period=${duration(retryPeriod)}`,
  ];
  const daemon = startDaemon(host, 'kube-scheduler', flags, uniqueName('kube-scheduler'));
  // The first letter's case depends on the version.
  await daemon.waitUntil('campaigns', () => daemon.hasLogged('ttempting to acquire leader lease'));
  return { exited: daemon.exited, stop: (signal = 'SIGTERM') => daemon.kill(signal) };
}
