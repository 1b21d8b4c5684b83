import type { Resource } from '@keelson/client';
import { resourceName } from '@keelson/client/internal';
import { labelsOf, type Manifest } from './manifest.js';
import type { Operator } from './options.js';
import { skippedNamespaces, skippedRequests, type AdmissionRoute } from './webhook-exemptions.js';

const SERVICE_PORT = 443;
const CONFIGURATION_KINDS = { mutating: 'MutatingWebhookConfiguration', validating: 'ValidatingWebhookConfiguration' };

const routesOf = ({ webhooks }: Operator) => webhooks?.routes ?? [];
const conversionsOf = (operator: Operator) => routesOf(operator).filter((route) => route.type === 'conversion');

export function webhookServices(operator: Operator): Manifest[] {
  const { name, namespace } = operator;
  const service = (suffix: string): Manifest => ({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: `${name}-${suffix}`, namespace, labels: labelsOf(name) },
    spec: { selector: labelsOf(name), ports: [{ name: 'https', port: SERVICE_PORT, targetPort: 'webhook' }] },
  });
  return [
    ...(routesOf(operator).length > 0 ? [service('webhook')] : []),
    ...(conversionsOf(operator).length > 0 ? [service('conversion')] : []),
  ];
}

export function webhookConfigurations(operator: Operator): Manifest[] {
  return Object.entries(CONFIGURATION_KINDS).flatMap(([type, kind]) => {
    const routes = routesOf(operator).filter((route): route is AdmissionRoute => route.type === type);
    if (routes.length === 0) return [];
    return {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind,
      metadata: { name: operator.name, labels: labelsOf(operator.name), annotations: caInjection(operator) },
      // Not sorted: mutating webhooks are called in this order.
      webhooks: routes.map((route) => admissionWebhook(route, operator)),
    };
  });
}

function admissionWebhook(route: AdmissionRoute, operator: Operator): object {
  const {
    name,
    resource,
    operations,
    failurePolicy,
    sideEffects,
    timeoutSeconds,
    subresources = [],
    reinvocationPolicy,
  } = route;
  const { group, version, plural, scope } = resource;
  const resources = [plural, ...subresources.map((subresource) => `${plural}/${subresource}`)];
  return {
    name,
    admissionReviewVersions: ['v1'],
    clientConfig: clientConfig(operator, 'webhook', route.path),
    rules: [{ apiGroups: [group], apiVersions: [version], resources, operations, scope }],
    namespaceSelector: skippedNamespaces(route, operator),
    matchConditions: skippedRequests(route, operator),
    failurePolicy,
    reinvocationPolicy,
    sideEffects,
    timeoutSeconds,
  };
}

/** Points each CRD that has a conversion route at it. */
export function withConversion(crds: readonly Manifest[], operator: Operator): Manifest[] {
  const paths = new Map<string, string>();
  for (const { path, versions } of conversionsOf(operator)) {
    const name = resourceName(versions[0]!);
    const list = (resources: readonly Resource[]) =>
      [...new Set(resources.map(({ version }) => version))].sort().join(', ') || 'none';
    const defined = list((operator.crds ?? []).filter((crd) => resourceName(crd) === name));
    if (defined !== list(versions)) {
      throw new TypeError(`generateManifests: ${path} converts ${list(versions)} of ${name}, but crds has ${defined}`);
    }
    if (paths.has(name)) throw new TypeError(`generateManifests: ${name} has more than one conversion route`);
    paths.set(name, path);
  }
  return crds.map((crd) => {
    const path = paths.get(crd.metadata.name);
    if (path === undefined) return crd;
    const injection = caInjection(operator);
    const webhook = { conversionReviewVersions: ['v1'], clientConfig: clientConfig(operator, 'conversion', path) };
    return {
      ...crd,
      metadata: { ...crd.metadata, ...(injection && { annotations: { ...crd.metadata.annotations, ...injection } }) },
      spec: { ...(crd.spec as object), conversion: { strategy: 'Webhook', webhook } },
    };
  });
}

/** Unless given, `caBundle` is left out, so that applying again does not undo what the operator or cert-manager put there. */
function clientConfig({ name, namespace, caBundle }: Operator, suffix: string, path: string): object {
  return {
    service: { name: `${name}-${suffix}`, namespace, path, port: SERVICE_PORT },
    caBundle: caBundle && Buffer.from(caBundle).toString('base64'),
  };
}

function caInjection({ namespace, certManagerCertificate }: Operator): Record<string, string> | undefined {
  if (certManagerCertificate === undefined) return undefined;
  return { 'cert-manager.io/inject-ca-from': `${namespace}/${certManagerCertificate}` };
}
