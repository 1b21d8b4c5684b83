import type { ObjectKey } from '@keelson/client';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import { dnsName } from './options.js';

/** The keys under which a fenced write names its Lease and its term. Installed policies read them, so they are fixed. */
export const FENCE_EXTRAS = { lease: 'keelson.dev/lease', term: 'keelson.dev/term' } as const;

export const FENCE_MESSAGE = 'the write comes from a term that has ended';

export interface FenceManifest {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: { readonly name: string };
  readonly spec: object;
}

/** The ValidatingAdmissionPolicy, and its binding, that refuse writes from the past terms of one Lease. */
export function fencePolicy({ namespace, name }: Required<ObjectKey>): FenceManifest[] {
  checkOptions(
    'fencePolicy',
    { namespace, name },
    { namespace: option.required(dnsName), name: option.required(dnsName) },
  );
  const apiVersion = 'admissionregistration.k8s.io/v1';
  const metadata = { name: `${name}.${namespace}.fence.keelson.dev` };
  const extra = 'request.userInfo.extra';
  const [lease, term, leaseKey] = [FENCE_EXTRAS.lease, FENCE_EXTRAS.term, `${namespace}/${name}`].map((text) =>
    JSON.stringify(text),
  );
  const everything = { apiGroups: ['*'], apiVersions: ['*'], resources: ['*/*'] };
  // Both `Ignore` and `Allow` matter: the server applies them before match conditions, so their opposites would refuse
  // every user's writes while the Lease is missing or the policy is still loading.
  const policy = {
    failurePolicy: 'Ignore',
    paramKind: { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' },
    matchConstraints: { resourceRules: [{ ...everything, operations: ['CREATE', 'UPDATE', 'DELETE'] }] },
    matchConditions: [
      {
        name: 'carries-a-term',
        expression: `has(${extra}) && ${lease} in ${extra} && ${leaseKey} in ${extra}[${lease}]`,
      },
    ],
    validations: [
      {
        expression: `int(${extra}[${term}][0]) >= params.spec.?leaseTransitions.orValue(0)`,
        message: FENCE_MESSAGE,
        reason: 'Forbidden',
      },
    ],
  };
  const binding = {
    policyName: metadata.name,
    paramRef: { namespace, name, parameterNotFoundAction: 'Allow' },
    validationActions: ['Deny'],
  };
  return [
    { apiVersion, kind: 'ValidatingAdmissionPolicy', metadata, spec: policy },
    { apiVersion, kind: 'ValidatingAdmissionPolicyBinding', metadata, spec: binding },
  ];
}
