// What a webhook must not be asked about, since the answer would have to come from an operator that is waiting for it.
import { resourceName, type WebhookDeclaration } from '@keelson/client/internal';
import type { Operator } from './options.js';

export type AdmissionRoute = Exclude<WebhookDeclaration, { type: 'conversion' }>;

const LEASES = 'leases.coordination.k8s.io';
const CRDS = 'customresourcedefinitions.apiextensions.k8s.io';

/** What is written to start a pod and route to it, and to keep a node alive. */
const VITAL_KINDS = new Set([
  ...[
    'namespaces',
    'pods',
    'serviceaccounts',
    'secrets',
    'configmaps',
    'persistentvolumeclaims',
    'services',
    'endpoints',
  ],
  ...['deployments', 'replicasets', 'daemonsets', 'statefulsets', 'controllerrevisions'].map(
    (plural) => `${plural}.apps`,
  ),
  ...['roles', 'rolebindings'].map((plural) => `${plural}.rbac.authorization.k8s.io`),
  'endpointslices.discovery.k8s.io',
  LEASES,
]);

export function skippedNamespaces(
  { resource, systemNamespaces }: AdmissionRoute,
  operator: Operator,
): object | undefined {
  const kind = resourceName(resource);
  if (systemNamespaces || !VITAL_KINDS.has(kind)) return undefined;
  const ofLease = kind === LEASES ? operator.leaderElection?.namespace : undefined;
  const values = [...new Set(['kube-system', 'kube-node-lease', operator.namespace, ofLease ?? operator.namespace])];
  return { matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'NotIn', values }] };
}

/** Only the operator's own service account is let past, and only for these writes. */
export function skippedRequests({ resource, operations }: AdmissionRoute, operator: Operator): object[] | undefined {
  const { name, namespace, finalizers, webhooks } = operator;
  const kind = resourceName(resource);
  const ours = finalizers.filter((finalizer) => resourceName(finalizer.resource) === kind).map(({ name }) => name);
  const converted = (webhooks?.routes ?? []).flatMap((route) =>
    route.type === 'conversion' ? resourceName(route.versions[0]!) : [],
  );
  const among = (names: string[]) => JSON.stringify([...new Set(names)].sort());
  const finalizersOf = (object: string) => `${object}.metadata.?finalizers.orValue([])`;
  const skips = {
    'own-finalizer':
      ours.length > 0 &&
      operations.includes('UPDATE') &&
      `request.operation == 'UPDATE' && ${among(ours)}.exists(f, f in ${finalizersOf('oldObject')} && !(f in ${finalizersOf('object')}))`,
    'own-ca-bundle': kind === CRDS && converted.length > 0 && `request.?name.orValue('') in ${among(converted)}`,
    'own-certificates': kind === 'secrets' && `request.?name.orValue('') == "${name}-webhook-certificates"`,
  };
  const isOperator = `request.userInfo.username == "system:serviceaccount:${namespace}:${name}"`;
  const conditions = Object.entries(skips).flatMap(([what, skip]) =>
    skip ? { name: `not-${what}`, expression: `!(${isOperator} && ${skip})` } : [],
  );
  return conditions.length > 0 ? conditions : undefined;
}
