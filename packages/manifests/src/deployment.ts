import { labelsOf, type Manifest } from './manifest.js';
import type { Operator } from './options.js';

/** Time for the process to report an overrun and exit, before the kubelet kills it. */
const EXIT_MARGIN_SECONDS = 10;

export function deploymentManifests(operator: Operator): Manifest[] {
  const { name, namespace, replicas, asksForElection } = operator;
  const labels = labelsOf(name);
  const metadata = { name, namespace, labels };
  const selector = { matchLabels: labels };
  // A pod that does not elect ignores the Lease, so it must be gone before the new one starts.
  const strategy =
    !asksForElection && replicas === 1
      ? { type: 'Recreate' }
      : { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 0, maxSurge: 1 } };
  const template = { metadata: { labels }, spec: podSpec(operator) };
  const budget = { maxUnavailable: 1, unhealthyPodEvictionPolicy: 'AlwaysAllow', selector };
  return [
    { apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec: { replicas, selector, strategy, template } },
    ...(replicas > 1 ? [{ apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata, spec: budget }] : []),
  ];
}

function podSpec(operator: Operator): object {
  const { name, webhooks, runAsUser = 65_532, certificateSecret = `${name}-webhook-tls` } = operator;
  const mountPath = webhooks?.certificateDirectory;
  if (mountPath !== undefined && !mountPath.startsWith('/')) {
    throw new TypeError(`generateManifests: certificateDirectory must be an absolute path, got '${mountPath}'`);
  }
  const volumeMounts = [
    { name: 'tmp', mountPath: '/tmp' },
    ...(mountPath ? [{ name: 'certificate', mountPath, readOnly: true }] : []),
  ];
  return {
    serviceAccountName: name,
    terminationGracePeriodSeconds: Math.ceil(operator.shutdownGraceMs / 1000) + EXIT_MARGIN_SECONDS,
    securityContext: {
      runAsNonRoot: true,
      ...(runAsUser !== 'image' && { runAsUser, runAsGroup: runAsUser }),
      seccompProfile: { type: 'RuntimeDefault' },
    },
    topologySpreadConstraints: [
      {
        maxSkew: 1,
        topologyKey: 'kubernetes.io/hostname',
        whenUnsatisfiable: 'ScheduleAnyway',
        labelSelector: { matchLabels: labelsOf(name) },
      },
    ],
    containers: [{ ...container(operator), volumeMounts }],
    volumes: [
      { name: 'tmp', emptyDir: {} },
      ...(mountPath ? [{ name: 'certificate', secret: { secretName: certificateSecret } }] : []),
    ],
  };
}

function container({ image, args, env, resources, probesPort, metricsPort, webhooks }: Operator): object {
  // Probes and metrics may share a server, and a container lists a port once.
  const ports = {
    probes: probesPort,
    metrics: metricsPort === probesPort ? undefined : metricsPort,
    webhook: webhooks?.port,
  };
  const open = Object.entries(ports).filter(([, port]) => port !== undefined);
  return {
    name: 'operator',
    image,
    args,
    env: env && Object.entries(env).map(([name, value]) => ({ name, value })),
    ports: open.length > 0 ? open.map(([name, containerPort]) => ({ name, containerPort })) : undefined,
    ...(probesPort !== undefined && probes()),
    resources: resources ?? { requests: { cpu: '100m', memory: '128Mi' } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
  };
}

/** Only readiness waits for the cache. `/healthz` passes during a sync however slow, so it causes no restart. */
function probes(): object {
  const get = (path: string) => ({ httpGet: { path, port: 'probes' }, timeoutSeconds: 5 });
  return {
    startupProbe: { ...get('/healthz'), periodSeconds: 2, failureThreshold: 60 },
    livenessProbe: { ...get('/healthz'), periodSeconds: 10, failureThreshold: 6 },
    readinessProbe: { ...get('/readyz'), periodSeconds: 5, failureThreshold: 2 },
  };
}
