import { SelfSubjectReview, type Access, type Client } from '@keelson/client';
import type { RequestOptions } from '@keelson/client/internal';
import { denied, rightsOf, type Right } from './access.js';
import { FENCE_EXTRAS } from './fence-policy.js';

/** How a write carries a term's number: its user impersonates itself, with two extras. */
export interface Impersonation {
  readonly isServiceAccount: boolean;
  headersOf(term: number | string): Record<string, string | string[]>;
}

/** Throws, and says why, unless this user may impersonate itself and then still has those of `access` that it has now. */
export async function proveImpersonation(
  client: Client,
  leaseKey: string,
  access: readonly Access[],
  options: RequestOptions,
): Promise<Impersonation> {
  const { username = '', groups = [] } = (await client.create(SelfSubjectReview, {}, options)).status?.userInfo ?? {};
  const [, namespace, account] = /^system:serviceaccount:([^:]+):(.+)$/.exec(username) ?? [];
  const extra = (key: string) => `impersonate-extra-${encodeURIComponent(key).toLowerCase()}`;
  const headersOf = (term: number | string) => ({
    'impersonate-user': username,
    // The server works out a service account's groups by itself.
    ...(!account && { 'impersonate-group': groups }),
    [extra(FENCE_EXTRAS.lease)]: leaseKey,
    [extra(FENCE_EXTRAS.term)]: String(term),
  });

  const extras = { group: 'authentication.k8s.io', resource: 'userextras' };
  const impersonated = [
    account ? { resource: 'serviceaccounts', namespace, name: account } : { resource: 'users', name: username },
    ...(account ? [] : groups.map((name) => ({ resource: 'groups', name }))),
    { ...extras, subresource: FENCE_EXTRAS.lease, name: leaseKey },
    { ...extras, subresource: FENCE_EXTRAS.term, name: '0' },
  ].map((target) => ({ verb: 'impersonate', group: '', ...target }));
  const lacking = await denied(client, impersonated, options);
  if (lacking.length > 0) throw new Error(`"${username}" may not ${describe(lacking)}`);

  // Impersonation drops a user's own extras and UID, on which an authorizer other than RBAC may rely.
  const writes = rightsOf(access, await client.defaultNamespace(options)).filter(({ verb }) => !READS.includes(verb));
  const deniedInTerm = await denied(client.derive({ writeHeaders: headersOf(0) }), writes, options);
  const deniedAnyway = await denied(client, deniedInTerm, options);
  const lost = deniedInTerm.filter((right) => !deniedAnyway.includes(right));
  if (lost.length > 0) {
    throw new Error(`"${username}" loses its right to ${describe(lost)} when it impersonates itself: grant it by RBAC`);
  }
  return { isServiceAccount: Boolean(account), headersOf };
}

const READS = ['get', 'list', 'watch'];

const describe = (rights: readonly Right[]) =>
  [
    ...new Set(
      rights.map(({ verb, resource, subresource }) => `${verb} ${[resource, subresource ?? []].flat().join('/')}`),
    ),
  ].join(', ');
