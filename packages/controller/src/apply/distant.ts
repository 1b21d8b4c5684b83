// A distant child is outside its owner's namespace, where no owner reference reaches, so an annotation names the owner. Anyone
// can write or copy one. It counts only while `managedFields` show that this controller wrote it.
import type { Frozen, KubeObject, Resource } from '@keelson/client';
import { formatKey } from '@keelson/client/internal';
import { fieldsOf, isApplyBy, isByAnyOf, type Entries, type FieldManagers } from './managed-fields.js';
import { OWNER_ANNOTATION, ownerOf, refersTo, type Owner } from './ownership.js';

/** More than any request takes. */
const RESTORED_AFTER_MS = 60_000;

export const isDistant = (
  { object: { metadata } }: Owner,
  child: { readonly metadata: { readonly namespace?: string } },
) => metadata.namespace !== undefined && child.metadata.namespace !== metadata.namespace;

/** The key of the owner that the annotation names. Namesakes count as one owner, so that a restore changes nothing. */
export function distantOwnerOf(child: Frozen<KubeObject>, ownerKind: Resource): string | undefined {
  const owner = ownerOf(child);
  const isNamed = owner?.namespace !== undefined && owner.namespace !== child.metadata.namespace;
  return isNamed && ownerKind.scope === 'Namespaced' && refersTo(owner, ownerKind) ? formatKey(owner) : undefined;
}

/** The entry that shows that this controller wrote the annotation. Whoever changes its value takes it out of that. */
export function proofOf(entries: Entries | undefined, { own, former }: FieldManagers) {
  return entries?.find(
    (entry) =>
      (isApplyBy(entry, own) || isByAnyOf(entry, former)) &&
      fieldsOf(entry)['f:metadata']?.['f:annotations']?.[`f:${OWNER_ANNOTATION}`],
  );
}

/** A child that was applied long before it was created has been restored, and its owner may be yet to follow. */
export function wasRestored({ metadata }: Frozen<KubeObject>, managers: FieldManagers): boolean {
  const appliedAt = Date.parse(String(proofOf(metadata.managedFields, managers)?.time));
  return !(Date.parse(String(metadata.creationTimestamp)) - appliedAt < RESTORED_AFTER_MS);
}
