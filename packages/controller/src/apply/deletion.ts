// `prune` and `recreate` delete things. Both go by these rules, and when in doubt delete nothing.
import {
  AlreadyExistsError,
  ApiError,
  type Client,
  type Frozen,
  type KubeObject,
  type Resource,
} from '@keelson/client';
import { formatKey } from '@keelson/client/internal';
import { wasMadeBy } from './adoption.js';
import type { Child } from './child.js';
import { distantOwnerOf, isDistant, proofOf } from './distant.js';
import { fieldsOf, isApplyBy, isByAnyOf, type Entry, type FieldManagers } from './managed-fields.js';
import { controllerOf, ownerOf, type Owner } from './ownership.js';

/**
 * Whether this controller applied the child for this owner. Only the controller reference and the field manager's entry can
 * tell: labels and annotations get copied. The child must have its managed fields.
 */
export function wasAppliedFor(child: Frozen<KubeObject>, owner: Owner, managers: FieldManagers): boolean {
  const [{ resource, object }, { own, former }] = [owner, managers];
  if (isDistant(owner, child)) return wasAppliedFromAfar(child, resource, formatKey(object.metadata), managers);
  const hasEntry = child.metadata.managedFields?.some((entry) => isApplyBy(entry, own)) || wasMadeBy(child, former);
  return controllerOf(child)?.uid === object.metadata.uid && hasEntry;
}

/** The same for a distant child, whose owner need not exist. */
export function wasAppliedFromAfar(
  child: Frozen<KubeObject>,
  ownerKind: Resource,
  ownerKey: string,
  managers: FieldManagers,
): boolean {
  const isNamed = distantOwnerOf(child, ownerKind) === ownerKey && ownerOf(child)?.controller;
  return Boolean(isNamed && proofOf(child.metadata.managedFields, managers));
}

/** The field manager of another controller that has applied the child too, and so may still want it. A label makes none. */
export function otherApplierOf({ metadata }: Frozen<KubeObject>, { own, former }: FieldManagers): string | undefined {
  const isClaim = (entry: Entry) => {
    const { 'f:metadata': ofMetadata, ...content } = fieldsOf(entry);
    return Object.keys(content).length > 0 || ofMetadata?.['f:ownerReferences'];
  };
  const isOthers = (entry: Entry) => isApplyBy(entry, entry.manager ?? '') && !isByAnyOf(entry, [own, ...former]);
  return metadata.managedFields?.find((entry) => isOthers(entry) && isClaim(entry))?.manager;
}

/**
 * Whether the server's own validation refused only the change, and would take the child as a new one. An admission policy or
 * a webhook that refuses an update is a decision, which a delete would get around.
 */
export async function isOnlyChangeRefused(
  client: Client,
  resource: Resource,
  desired: Child,
  refusal: unknown,
): Promise<boolean> {
  if (!(refusal instanceof ApiError) || refusal.code !== 422) return false;
  const causes = refusal.details?.causes ?? [];
  if (causes.length === 0 || !causes.every(({ reason }) => reason?.startsWith('FieldValue'))) return false;
  if (/admission webhook "|ValidatingAdmissionPolicy '/.test(refusal.message)) return false;
  // The server validates a create before it finds the name taken.
  const outcome = await client.create(resource, desired, { dryRun: true }).catch((error: unknown) => error);
  return outcome instanceof AlreadyExistsError;
}

/** Conditional on the very version that was judged. Resolves with false if it was gone. */
export function deleteChild(
  client: Client,
  resource: Resource,
  { metadata: { namespace, name, uid, resourceVersion } }: Frozen<KubeObject>,
  propagationPolicy: 'Background' | 'Orphan',
): Promise<boolean> {
  return client.delete(resource, { namespace, name }, { preconditions: { uid, resourceVersion }, propagationPolicy });
}
