import type { Frozen, KubeObject, Resource } from '@keelson/client';
import { formatKey } from '@keelson/client/internal';
import { fieldsOf, isByAnyOf } from './managed-fields.js';
import { ownerOf, refersTo, type Owner } from './ownership.js';

/** `apply` found an object of that name which is not the reconciled object's to change. */
export class NotOwnedError extends Error {
  override readonly name = 'NotOwnedError';
}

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
  const refuse = (why: string) =>
    new NotOwnedError(`${resource.kind} ${formatKey(existing.metadata)} already exists, and ${why}`);
  const controller = ownerOf(existing);
  // The child of a deleted namesake may be taken over: it was retained, or the garbage collector has yet to get to it.
  if (controller && !(refersTo(controller, owner.resource) && controller.name === name)) {
    throw refuse(`belongs to ${controller.kind} "${controller.name}"`);
  }
  const madeHere = annotation in (existing.metadata.annotations ?? {}) || wasMadeBy(existing, formerFieldManagers);
  if (!controller && !madeHere && !adopt) {
    throw refuse('was made by someone else: to overwrite it and delete it with its owner, apply it with adopt: true');
  }
  if (!deletionTimestamp) return 'adopt';
  if (madeHere && !controller) return 'update';
  throw refuse(`its would-be owner is being deleted`);
}

/** To have put a label on someone else's object is not to have made it. */
export function wasMadeBy({ metadata }: Frozen<KubeObject>, managers: readonly string[]): boolean {
  const entries = (metadata.managedFields ?? []).filter(({ subresource }) => !subresource);
  const withContent = entries.filter((entry) => Object.keys(fieldsOf(entry)).some((key) => key !== 'f:metadata'));
  return (withContent.length > 0 ? withContent : entries).some((entry) => isByAnyOf(entry, managers));
}
