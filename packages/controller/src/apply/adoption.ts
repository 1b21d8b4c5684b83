import type { Frozen, KubeObject, Resource } from '@keelson/client';
import { formatKey } from '@keelson/client/internal';
import { distantOwnerOf, proofOf } from './distant.js';
import { fieldsOf, isByAnyOf, type FieldManagers } from './managed-fields.js';
import { isOwnedBy, ownerOf, refersTo, type Owner } from './ownership.js';

/** `apply` found an object of that name which is not the reconciled object's to change. */
export class NotOwnedError extends Error {
  override readonly name = 'NotOwnedError';
}

const MADE_ELSEWHERE =
  'was made by someone else: to overwrite it and delete it with its owner, apply it with adopt: true';

const notOwned = ({ kind }: Resource, { metadata }: Frozen<KubeObject>, why: string) =>
  new NotOwnedError(`${kind} ${formatKey(metadata)} already exists, and ${why}`);

export interface AdoptionRules {
  /** The annotation that this controller puts on its children. It survives an orphaning, and a restore from a backup. */
  readonly annotation: string;
  readonly formerFieldManagers: readonly string[];
  readonly adopt: boolean;
}

/**
 * What an owner may do with an existing object that it does not control. One that is being deleted adopts nothing, or a
 * child that the user has just orphaned would be deleted with it. It may still update what this controller made.
 */
export function judgeAdoption(
  owner: Owner,
  resource: Resource,
  existing: Frozen<KubeObject>,
  { annotation, formerFieldManagers, adopt }: AdoptionRules,
): 'adopt' | 'update' {
  const { name, deletionTimestamp } = owner.object.metadata;
  const refuse = (why: string) => notOwned(resource, existing, why);
  const controller = ownerOf(existing);
  // The child of a deleted namesake may be taken over: it was retained, or the garbage collector has yet to get to it.
  if (controller && !(refersTo(controller, owner.resource) && formatKey(controller) === name)) {
    throw refuse(`belongs to ${controller.kind} "${formatKey(controller)}"`);
  }
  const madeHere = annotation in (existing.metadata.annotations ?? {}) || wasMadeBy(existing, formerFieldManagers);
  if (!controller && !madeHere && !adopt) {
    throw refuse(MADE_ELSEWHERE);
  }
  if (!deletionTimestamp) return 'adopt';
  if (madeHere && !controller) return 'update';
  throw refuse(`its would-be owner is being deleted`);
}

/** Outside the owner's namespace, that this controller made an object is not enough: it may have done so for another tenant. */
export function judgeDistant(
  owner: Owner,
  resource: Resource,
  existing: Frozen<KubeObject>,
  { managers, adopt }: { readonly managers: FieldManagers; readonly adopt: boolean },
): 'own' | 'adopt' {
  const named = ownerOf(existing);
  if (named && distantOwnerOf(existing, owner.resource) !== formatKey(owner.object.metadata)) {
    throw notOwned(resource, existing, `belongs to another ${named.kind}`);
  }
  if (named && proofOf(existing.metadata.managedFields, managers)) return isOwnedBy(existing, owner) ? 'own' : 'adopt';
  if (adopt) return 'adopt';
  throw notOwned(resource, existing, MADE_ELSEWHERE);
}

/** To have put a label on someone else's object is not to have made it. */
export function wasMadeBy({ metadata }: Frozen<KubeObject>, managers: readonly string[]): boolean {
  const entries = (metadata.managedFields ?? []).filter(({ subresource }) => !subresource);
  const withContent = entries.filter((entry) => Object.keys(fieldsOf(entry)).some((key) => key !== 'f:metadata'));
  return (withContent.length > 0 ? withContent : entries).some((entry) => isByAnyOf(entry, managers));
}
