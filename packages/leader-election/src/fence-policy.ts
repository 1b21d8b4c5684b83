import type { ObjectKey } from '@keelson/client';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import { dnsName } from './options.js';
import { GROUP, SEAT_PREFIX } from './shards/record.js';

/** The keys under which a fenced write names its Lease and its term. Installed policies read them, so they are fixed. */
export const FENCE_EXTRAS = { lease: 'keelson.dev/lease', term: 'keelson.dev/term' } as const;

export const FENCE_MESSAGE = 'the write comes from a term that has ended';

const EXTRA = 'request.userInfo.extra';

export interface FenceManifest {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: { readonly name: string };
  readonly spec: object;
}

/** What a fenced write gives as its Lease. A group's differs, as its terms must not meet the policy for a sole leader's. */
export const fenceKeyOf = ({ namespace, name }: Required<ObjectKey>, sharded = false) =>
  `${namespace}/${name}${sharded ? '/shards' : ''}`;

/**
 * The ValidatingAdmissionPolicy, and its binding, that refuse writes from the past terms of one Lease. With `sharded`, there
 * is a second pair, for the terms of a group.
 */
export function fencePolicy({
  namespace,
  name,
  sharded,
}: Required<ObjectKey> & { readonly sharded?: boolean }): FenceManifest[] {
  checkOptions(
    'fencePolicy',
    { namespace, name },
    { namespace: option.required(dnsName), name: option.required(dnsName) },
  );
  const term = `${EXTRA}[${JSON.stringify(FENCE_EXTRAS.term)}][0]`;
  const transitions = 'params.spec.?leaseTransitions.orValue(0)';
  // A group's write carries `<term>:<seat>`. The server's copy of the Lease may lag, so a term that it has yet to see passes.
  const [number, seat] = [0, 1].map((part) => `${term}.split(':')[${part}]`);
  const holding = `params.metadata.?annotations[?('${SEAT_PREFIX}' + ${seat})].orValue('')`;
  const isHeld = `params.spec.?holderIdentity.orValue('') == '${GROUP}' && ${holding}.startsWith(${number} + ' ')`;
  return [
    ...policyOf({ namespace, name }, false, `int(${term}) >= ${transitions}`),
    ...(sharded ? policyOf({ namespace, name }, true, `int(${number}) > ${transitions} || (${isHeld})`) : []),
  ];
}

function policyOf({ namespace, name }: Required<ObjectKey>, sharded: boolean, expression: string): FenceManifest[] {
  const apiVersion = 'admissionregistration.k8s.io/v1';
  const metadata = { name: `${name}.${namespace}.${sharded ? 'shard-fence' : 'fence'}.keelson.dev` };
  const [lease, leaseKey] = [FENCE_EXTRAS.lease, fenceKeyOf({ namespace, name }, sharded)].map((text) =>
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
        expression: `has(${EXTRA}) && ${lease} in ${EXTRA} && ${leaseKey} in ${EXTRA}[${lease}]`,
      },
    ],
    validations: [
      {
        expression,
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
