import { isSelection, namesOf } from '@keelson/client/internal';
import { labelsOf, type Manifest } from './manifest.js';
import type { Operator } from './options.js';
import { RBAC_GROUP, tenantRoleOf } from './rbac.js';

/**
 * Deleting a namespace deletes the operator's Role there along with the objects that have its finalizer, which it could
 * then never remove. This policy refuses the namespace controller that Role and its binding until the finalizers are
 * gone, and the controller tries again.
 *
 * It learns what is left from the conditions that the controller writes on the Namespace after each round. The objects
 * themselves would tell as well, as parameters, but every API server would then cache them all, and its cache of a
 * built-in kind freezes when the policy is reinstalled.
 */
export function cleanupPolicy(operator: Operator, rbac: readonly Manifest[]): Manifest[] {
  const { name, namespace: home } = operator;
  const finalizers = operator.finalizers.filter(({ resource }) => resource.scope === 'Namespaced');
  const namespaces = rbac
    .filter(({ kind }) => kind === 'Role')
    .map(({ metadata }) => metadata.namespace!)
    // The operator's own namespace takes the operator with it, so no right would help there.
    .filter((namespace) => namespace !== home)
    .filter((namespace) =>
      finalizers.some(({ namespaces }) => namespaces !== 'own' && (namesOf(namespaces)?.includes(namespace) ?? true)),
    );
  const hasTenants = finalizers.some(({ namespaces }) => isSelection(namespaces));
  if (namespaces.length === 0 && !hasTenants) return [];
  // A tenant's binding can be in any namespace, and have any name.
  const isOurs = `oldObject.metadata.name == ${JSON.stringify(name)}`;
  const isTenants = `oldObject.?roleRef.name.orValue('') == ${JSON.stringify(tenantRoleOf(operator))}`;
  const isHeld = hasTenants
    ? `(${isOurs} && request.namespace in ${JSON.stringify(namespaces)}) || ${isTenants}`
    : isOurs;
  const where = hasTenants ? { operator: 'NotIn', values: [home] } : { operator: 'In', values: namespaces };

  const names = [...new Set(finalizers.map((finalizer) => finalizer.name))].sort();
  const apiVersion = 'admissionregistration.k8s.io/v1';
  const metadata = { name: `${name}.${home}.cleanup.keelson.dev`, labels: labelsOf(name) };
  const policy = {
    // A report that cannot be read must not hold the namespace for ever.
    failurePolicy: 'Ignore',
    matchConstraints: {
      namespaceSelector: {
        matchExpressions: [{ key: 'kubernetes.io/metadata.name', ...where }],
      },
      resourceRules: [
        { apiGroups: [RBAC_GROUP], apiVersions: ['v1'], resources: ['roles', 'rolebindings'], operations: ['DELETE'] },
      ],
    },
    matchConditions: [
      { name: 'grants-the-operator', expression: isHeld },
      // The namespace controller deletes whole collections. A deletion by name, as in an uninstall, always passes.
      { name: 'deletes-a-collection', expression: "request.?name.orValue('') == ''" },
    ],
    variables: [
      { name: 'failures', expression: messagesOf('NamespaceDeletionContentFailure') },
      { name: 'finalizers', expression: messagesOf('NamespaceFinalizersRemaining') },
      // A round counts the finalizers of the kinds that it could delete. So its count is whole if this policy's refusal
      // shows that the round has been through all kinds, and nothing else failed. The message begins with how many did.
      {
        name: 'counted',
        expression: `variables.failures.exists(m, int(m.find('[0-9]+')) <= size(m.findAll('(roles|rolebindings)[.]${RBAC_GROUP}')))`,
      },
      {
        name: 'pending',
        expression: `variables.finalizers.exists(m, ${JSON.stringify(names)}.exists(name, m.contains(' ' + name + ' ')))`,
      },
    ],
    validations: [
      {
        expression: '!has(namespaceObject.metadata.deletionTimestamp) || (variables.counted && !variables.pending)',
        message: `${name} keeps its rights until it has cleaned up in this namespace`,
        reason: 'Forbidden',
      },
    ],
  };
  const binding = { policyName: metadata.name, validationActions: ['Deny'] };
  return [
    { apiVersion, kind: 'ValidatingAdmissionPolicy', metadata, spec: policy },
    { apiVersion, kind: 'ValidatingAdmissionPolicyBinding', metadata, spec: binding },
  ];
}

/** CEL for a list that holds the message of one of the Namespace's conditions, while that is true. */
function messagesOf(type: string): string {
  return `namespaceObject.status.?conditions.orValue([]).filter(c, c.type == '${type}' && c.status == 'True').map(c, c.message)`;
}
