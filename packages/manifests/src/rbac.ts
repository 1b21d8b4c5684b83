import type { Access } from '@keelson/client';
import { FENCE_EXTRAS } from '@keelson/leader-election';
import { fenceKeyOf } from '@keelson/leader-election/internal';
import { labelsOf, type Manifest } from './manifest.js';
import type { Operator, PolicyRule } from './options.js';

export const RBAC_GROUP = 'rbac.authorization.k8s.io';

/** The ClusterRole for the namespaces that a label selects. Whoever labels one binds it there. */
export const tenantRoleOf = ({ name }: Operator) => `${name}-tenant`;

/** No namespace can have this name. */
const SELECTED = '<selected>';

/** One verb on one resource. An empty namespace or name stands for all. */
interface Right {
  namespace: string;
  group: string;
  resource: string;
  name: string;
  verb: string;
}

/** The service account, a ClusterRole for what holds everywhere, a Role for each namespace, and their bindings. */
export function rbacManifests(operator: Operator): Manifest[] {
  const { name, namespace: home, access, rules = [] } = operator;
  const rights = withoutRedundant([
    ...[...access, ...fenceAccess(operator)].flatMap((entry) => rightsOfAccess(entry, home)),
    ...rules.flatMap((rule) => rightsOfRule(rule, '')),
  ]);
  const urlRules = rules.filter((rule) => rule.nonResourceURLs);
  const namespaces = sortedSet([...rights.map(({ namespace }) => namespace), ...urlRules.map(() => '')]);

  const roles = namespaces.flatMap((namespace): Manifest[] => {
    const apiVersion = `${RBAC_GROUP}/v1`;
    const granted = toRules(rights.filter((right) => right.namespace === namespace));
    if (namespace === SELECTED) {
      const metadata = { name: tenantRoleOf(operator), labels: labelsOf(name) };
      return [{ apiVersion, kind: 'ClusterRole', metadata, rules: granted }];
    }
    const kind = namespace ? 'Role' : 'ClusterRole';
    const metadata = { name, namespace: namespace || undefined, labels: labelsOf(name) };
    return [
      { apiVersion, kind, metadata, rules: namespace ? granted : [...granted, ...urlRules] },
      {
        apiVersion,
        kind: `${kind}Binding`,
        metadata,
        roleRef: { apiGroup: RBAC_GROUP, kind, name },
        subjects: [{ kind: 'ServiceAccount', name, namespace: home }],
      },
    ];
  });
  const metadata = { name, namespace: home, labels: labelsOf(name) };
  return [{ apiVersion: 'v1', kind: 'ServiceAccount', metadata }, ...roles];
}

/** A fenced write names its term by impersonating its own service account with two extras. */
function fenceAccess({ name, namespace, leaderElection }: Operator): Access[] {
  if (!leaderElection?.fence) return [];
  const verbs = ['impersonate'];
  const extras = { group: 'authentication.k8s.io', plural: 'userextras', scope: 'Cluster' } as const;
  const lease = { namespace: leaderElection.namespace ?? namespace, name: leaderElection.name };
  return [
    {
      resource: { group: '', plural: 'serviceaccounts', scope: 'Namespaced' },
      verbs,
      names: [name],
      namespaces: 'own',
    },
    {
      resource: extras,
      subresource: FENCE_EXTRAS.lease,
      verbs,
      names: [fenceKeyOf(lease), fenceKeyOf(lease, leaderElection.sharded)],
    },
    { resource: extras, subresource: FENCE_EXTRAS.term, verbs },
  ];
}

function rightsOfAccess(access: Access, home: string): Right[] {
  const { resource, subresource, verbs, names, namespaceSelector } = access;
  const namespaces = namespaceSelector ? [SELECTED] : access.namespaces;
  const resources = [subresource ? `${resource.plural}/${subresource}` : resource.plural];
  const rule = { apiGroups: [resource.group], resources, resourceNames: names, verbs };
  if ([...(names ?? []), ...(namespaces ?? [])].includes('')) {
    throw new TypeError(`generateManifests: the access to ${resources[0]} lists an empty name or namespace`);
  }
  // A Role cannot grant anything on a kind that has no namespace.
  if (resource.scope === 'Cluster' || !namespaces) return rightsOfRule(rule, '');
  return (namespaces === 'own' ? [home] : namespaces).flatMap((namespace) => rightsOfRule(rule, namespace));
}

function rightsOfRule({ apiGroups = [], resources = [], resourceNames = [''], verbs }: PolicyRule, namespace: string) {
  return apiGroups.flatMap((group) =>
    resources.flatMap((resource) =>
      resourceNames.flatMap((name) => verbs.map((verb): Right => ({ namespace, group, resource, name, verb }))),
    ),
  );
}

function withoutRedundant(rights: Right[]): Right[] {
  const key = ({ namespace, group, resource, name, verb }: Right) => [namespace, group, resource, name, verb].join();
  const all = new Set(rights.map(key));
  return rights.filter((right) =>
    [{ namespace: '' }, { name: '' }, { namespace: '', name: '' }]
      .map((widening) => key({ ...right, ...widening }))
      .every((wider) => wider === key(right) || !all.has(wider)),
  );
}

/** One rule for each resource and set of verbs, so that a change of rights is a small diff. */
function toRules(rights: Right[]): PolicyRule[] {
  const perObject = groupBy(rights, ({ group, resource, name }) => [group, resource, name]).map((same) => ({
    ...same[0]!,
    verbs: sortedSet(same.map(({ verb }) => verb)),
  }));
  return groupBy(perObject, ({ group, resource, name, verbs }) => [group, resource, name && 'named', ...verbs]).map(
    (same) => {
      const { group, resource, name, verbs } = same[0]!;
      const resourceNames = name ? same.map((object) => object.name) : undefined;
      return { apiGroups: [group], resources: [resource], resourceNames, verbs };
    },
  );
}

const sortedSet = (values: readonly string[]) => [...new Set(values)].sort();

function groupBy<T>(items: readonly T[], fieldsOf: (item: T) => string[]): T[][] {
  const keys = items.map((item) => fieldsOf(item).join(' '));
  return sortedSet(keys).map((key) => items.filter((_, index) => keys[index] === key));
}
