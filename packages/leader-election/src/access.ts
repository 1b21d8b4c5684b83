import { Lease, SelfSubjectAccessReview, type Access, type Client, type ObjectKey } from '@keelson/client';
import type { RequestOptions } from '@keelson/client/internal';

/** One verb on one resource, as an authorizer is asked about it. */
export interface Right {
  readonly verb: string;
  readonly group: string;
  readonly resource: string;
  readonly subresource?: string;
  readonly namespace?: string;
  readonly name?: string;
}

type LeaseKey = ObjectKey & { readonly sharded?: boolean };

/** The rights that an elector needs on its Lease. Without a namespace, that is in the operator's own. */
export function leaseAccess({ namespace, name, sharded }: LeaseKey): Access[] {
  const where = { resource: Lease, namespaces: namespace ? [namespace] : ('own' as const) };
  return [
    { ...where, verbs: ['create'] },
    { ...where, verbs: ['get', 'update', 'watch', ...(sharded ? ['patch'] : [])], names: [name] },
  ];
}

/** Leaves `watch` out, as a replica can poll. */
export async function checkLeaseAccess(client: Client, lease: LeaseKey, options: RequestOptions): Promise<void> {
  const namespace = lease.namespace ?? (await client.defaultNamespace(options));
  const needed = rightsOf(leaseAccess(lease), namespace).filter(({ verb }) => verb !== 'watch');
  const verbs = (await denied(client, needed, options)).map(({ verb }) => verb).join(', ');
  if (verbs) {
    throw new Error(
      `it may not ${verbs} leases.coordination.k8s.io in "${namespace}", as the Lease "${lease.name}" needs`,
    );
  }
}

/** A sample: the first namespace and the first name of an entry stand for the rest. */
export function rightsOf(access: readonly Access[], ownNamespace: string): Right[] {
  return access.flatMap(({ resource: { group, plural, scope }, subresource, verbs, names, namespaces }) => {
    const namespace = scope === 'Cluster' ? undefined : namespaces === 'own' ? ownNamespace : namespaces?.[0];
    return verbs.map((verb) => ({ verb, group, resource: plural, subresource, namespace, name: names?.[0] }));
  });
}

/** Those of the rights that the client's writes lack. To ask leaves no refusal in the audit log, as to try would. */
export async function denied(client: Client, rights: readonly Right[], options: RequestOptions): Promise<Right[]> {
  const reviews = await Promise.all(
    rights.map((right) => client.create(SelfSubjectAccessReview, { spec: { resourceAttributes: right } }, options)),
  );
  return rights.filter((_, index) => !reviews[index]?.status?.allowed);
}
