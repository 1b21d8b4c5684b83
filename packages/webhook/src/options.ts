import { isIP } from 'node:net';
import type { Client } from '@keelson/client';
import type { Telemetry } from '@keelson/lifecycle';
import { checkOptions, option } from '@keelson/lifecycle/internal';

/** Certificates that something else issues, such as cert-manager. */
export interface CertificateFiles {
  /** Holds `tls.crt` and `tls.key`, which are read again every second. */
  readonly directory: string;
}

/** Certificates that the replicas issue and rotate themselves, through the Secret `<name>-webhook-certificates`. */
export interface SelfManagedCertificates {
  readonly directory?: undefined;
  /** Where the Secret and the Services are. @defaultValue the client's default namespace */
  readonly namespace?: string;
  /** DNS names or IP addresses to cover, besides the Services and the address that the server binds. */
  readonly hosts?: readonly string[];
  /** How long a CA lasts. It is replaced when a third of this is left. @defaultValue 365 days */
  readonly validityMs?: number;
  /** How often the Secret and the CA bundles are checked. At most a 50th of `validityMs`. @defaultValue 5_000 */
  readonly pollIntervalMs?: number;
}

export interface WebhookServerOptions {
  /** The operator's name, which the configurations, the Services and the Secret are named after. */
  readonly name: string;
  /** 0 picks a free one. @defaultValue 9443 */
  readonly port?: number;
  /** @defaultValue every address */
  readonly host?: string;
  /** Needed for self-managed certificates. */
  readonly client?: Client;
  /** @defaultValue self-managed */
  readonly certificates?: CertificateFiles | SelfManagedCertificates;
  readonly telemetry?: Partial<Telemetry>;
}

const YEAR_MS = 365 * 24 * 3_600_000;
const MIN_POLLS_PER_VALIDITY = 50;

export function rotationTiming(options: SelfManagedCertificates): { validityMs: number; pollIntervalMs: number } {
  const { validityMs = YEAR_MS, pollIntervalMs = Math.min(5_000, validityMs / MIN_POLLS_PER_VALIDITY) } = options;
  return { validityMs, pollIntervalMs };
}

export function checkServerOptions(options: WebhookServerOptions): void {
  checkOptions('createWebhookServer', options, {
    name: option.required(option.text),
    port: option.port,
    host: option.text,
    client: option.object,
    certificates: option.object,
    telemetry: option.object,
  });
  const { certificates = {}, client } = options;
  const owner = 'webhook certificates';
  if (certificates.directory !== undefined) return checkOptions(owner, certificates, { directory: option.text });

  checkOptions(owner, certificates, {
    directory: option.text,
    namespace: option.text,
    hosts: option.rule(
      'a list of DNS names or IP addresses, without scheme or port',
      (hosts) => Array.isArray(hosts) && hosts.every(isHost),
    ),
    validityMs: option.rule(
      'a number of milliseconds from 10 seconds to 100 years',
      (ms) => typeof ms === 'number' && ms >= 10_000 && ms <= 100 * YEAR_MS,
    ),
    pollIntervalMs: option.duration,
  });
  const { validityMs, pollIntervalMs } = rotationTiming(certificates);
  if (pollIntervalMs > validityMs / MIN_POLLS_PER_VALIDITY) {
    throw new TypeError(`${owner}: pollIntervalMs must be at most a 50th of validityMs, to leave time for rotation`);
  }
  if (!client) {
    throw new TypeError('createWebhookServer: give a client for self-managed certificates, or certificates.directory');
  }
}

function isHost(host: unknown): boolean {
  return typeof host === 'string' && (isIP(host) !== 0 || /^(\*\.)?[-\w]+(\.[-\w]+)*$/.test(host));
}
