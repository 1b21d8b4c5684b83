import type { KubeObject } from '@keelson/client';
import { isFields, type Fields } from '../merge.js';
import type { Child } from './child.js';
import { fieldsOf, isApplyBy, isLeaf, listKeysOf, union, type FieldSet } from './managed-fields.js';

type Step = string | number;

/** A field or a list item of the stored child, beside what the desired child has there, and who owns it. */
export interface Field {
  readonly stored: unknown;
  readonly desired: unknown;
  readonly ours: FieldSet | undefined;
  readonly theirs: FieldSet | undefined;
  /** As the server's refusals name it, without list indexes. */
  readonly name: string;
  readonly pathInManagedFields: readonly string[];
  readonly pathInStored: readonly Step[];
  /** A list item that is not desired has the step -1. */
  readonly pathInDesired: readonly Step[];
}

/** The whole child, but for its metadata and status. */
export function rootOf(stored: KubeObject, desired: Child, manager: string): Field {
  const { apiVersion, kind, metadata, status, ...body } = stored as KubeObject & { status?: unknown };
  const entries = metadata.managedFields ?? [];
  const ours = fieldsOf(entries.find((entry) => isApplyBy(entry, manager)));
  const theirs = union(entries.filter((entry) => !isApplyBy(entry, manager)).map(fieldsOf));
  return {
    stored: body,
    desired,
    ours,
    theirs,
    name: '',
    pathInManagedFields: [],
    pathInStored: [],
    pathInDesired: [],
  };
}

/** What the server merges one by one. A list without keys is replaced whole, so it has no parts. */
export function partsOf(parent: Field): Field[] {
  const { stored, desired, ours, theirs } = parent;
  const part = (key: string, inStored: Step, inDesired: Step): Field => ({
    stored: (stored as Fields)[inStored],
    desired: desired && Object.hasOwn(desired, inDesired) ? (desired as Fields)[inDesired] : undefined,
    ours: ours?.[key],
    theirs: theirs?.[key],
    name: [parent.name, typeof inStored === 'string' && inStored].filter(Boolean).join('.'),
    pathInManagedFields: [...parent.pathInManagedFields, key],
    pathInStored: [...parent.pathInStored, inStored],
    pathInDesired: [...parent.pathInDesired, inDesired],
  });
  if (isFields(stored)) return Object.keys(stored).map((name) => part(`f:${name}`, name, name));
  const keys = Array.isArray(stored) && listKeysOf({ ...ours, ...theirs });
  if (!keys) return [];
  return (stored as Fields[]).map((item, at) => {
    // A key field that is left out has a default, as a port's protocol does.
    const isSame = (given: Fields) =>
      keys.names?.every((key) => (given[key] ?? item[key]) === item[key]) ?? given === item;
    return part(keys.keyOf(item), at, Array.isArray(desired) ? desired.findIndex(isSame) : -1);
  });
}

/** Whether an apply of the desired child removes it. To own a field inside a list item does not keep the item. */
export function isDropped(field: Field): boolean {
  const { desired, ours, theirs } = field;
  const isHeld = theirs && (!isListItem(field) || isLeaf(theirs) || theirs['.']);
  return desired === undefined && Boolean(ours) && !isHeld;
}

export const isListItem = ({ pathInStored }: Field) => typeof pathInStored.at(-1) === 'number';

/** What an apply leaves of a field that is not desired. */
export function remainderOf(field: Field): unknown {
  const parts = partsOf(field);
  const kept = parts.filter((part) => !isDropped(part));
  if (parts.length === 0) return field.stored;
  if (Array.isArray(field.stored)) return kept.map(remainderOf);
  return Object.fromEntries(kept.map((part) => [part.pathInStored.at(-1), remainderOf(part)]));
}
