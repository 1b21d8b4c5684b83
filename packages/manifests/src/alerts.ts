import { labelsOf, type Manifest } from './manifest.js';
import type { Operator } from './options.js';

const WEEK_SECONDS = 7 * 86_400;

/** For the Prometheus operator: a PodMonitor, and rules on the series that it scrapes. */
export function alertManifests({
  alerts,
  name,
  namespace,
  metricsPort,
  probesPort,
  leaderElection,
  webhooks,
}: Operator): Manifest[] {
  if (!alerts) return [];
  if (metricsPort === undefined)
    throw new TypeError("generateManifests: alerts need the manager's metrics to be served");
  const job = `{job="${namespace}/${name}"}`;
  const rule = (alert: string, expr: string, wait: string, severity: string, summary: string) => ({
    alert,
    expr,
    for: wait,
    labels: { severity },
    annotations: { summary: `${name}: ${summary}` },
  });
  const rules = [
    leaderElection &&
      rule(
        'KeelsonNoLeader',
        `absent(leader_election_master_status${job} == 1)`,
        '5m',
        'critical',
        'no replica leads, so nothing is reconciled',
      ),
    leaderElection?.sharded &&
      rule(
        'KeelsonShardsUnheld',
        `max by (job) (keelson_shards_unheld${job}) > 0`,
        '5m',
        'critical',
        'some shards have no holder',
      ),
    rule(
      'KeelsonStaleCache',
      `keelson_informer_staleness_seconds${job} > 120`,
      '5m',
      'critical',
      '{{ $labels.informer }} has not heard from the API server',
    ),
    rule(
      'KeelsonFailingKeys',
      `sum by (job, controller) (keelson_controller_failing_keys${job}) > 0`,
      '15m',
      'warning',
      '{{ $labels.controller }} has objects that keep failing',
    ),
    // A loop pauses whenever something else changes.
    rule(
      'KeelsonHotLoop',
      `sum by (job, controller) (max_over_time(keelson_controller_hot_loops${job}[3m])) > 0`,
      '5m',
      'warning',
      '{{ $labels.controller }} has an object whose passes keep causing the next',
    ),
    webhooks &&
      rule(
        'KeelsonCertificateExpiring',
        `keelson_webhook_certificate_expiry_timestamp_seconds${job} - time() < ${WEEK_SECONDS}`,
        '15m',
        'warning',
        'the webhook certificate expires within a week',
      ),
  ];
  const common = { apiVersion: 'monitoring.coreos.com/v1', metadata: { name, namespace, labels: labelsOf(name) } };
  const podMetricsEndpoints = [{ port: metricsPort === probesPort ? 'probes' : 'metrics' }];
  return [
    { ...common, kind: 'PodMonitor', spec: { selector: { matchLabels: labelsOf(name) }, podMetricsEndpoints } },
    { ...common, kind: 'PrometheusRule', spec: { groups: [{ name, rules: rules.filter(Boolean) }] } },
  ];
}
