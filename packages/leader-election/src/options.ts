import type { Access, Client } from '@keelson/client';
import type { Telemetry } from '@keelson/lifecycle';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import type { TimingOptions } from './timings.js';

export interface ElectionOptions extends TimingOptions {
  /** The Lease's. @defaultValue that of the pod, or of the kubeconfig's context */
  readonly namespace?: string;
  /** No two live replicas may share one. @defaultValue `<hostname>_<uuid>` */
  readonly identity?: string;
  /**
   * Makes each write of a term carry its number, for the policy of `fencePolicy` to check. With `true`, a replica whose
   * writes cannot carry it does not lead, and a leader is `degraded` while the server does not check it.
   * @defaultValue wherever the policy is installed
   */
  readonly fence?: boolean;
}

export interface ElectorOptions extends ElectionOptions {
  /** A term's client is derived from it. The Lease gets connections of its own. */
  readonly client: Client;
  /** The Lease's name. */
  readonly name: string;
  /** The rights that a term's work needs. The fence is used only if its impersonation keeps them. */
  readonly access?: () => readonly Access[];
  readonly telemetry?: Partial<Telemetry>;
}

export const dnsName = option.rule(
  'a lower-case DNS name',
  (value) =>
    typeof value === 'string' &&
    value.length <= 253 &&
    value.split('.').every((label) => /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/.test(label)),
);

export function checkElectorOptions(options: ElectorOptions): void {
  checkOptions('leaderElection', options, {
    client: option.required(option.object),
    name: option.required(dnsName),
    namespace: dnsName,
    identity: option.text,
    fence: option.boolean,
    leaseDurationMs: option.duration,
    renewDeadlineMs: option.duration,
    retryPeriodMs: option.duration,
    access: option.function,
    telemetry: option.object,
  });
}
