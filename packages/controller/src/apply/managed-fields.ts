// `metadata.managedFields` holds a tree for each field manager. Its keys are `f:<field>`, `k:<a list item's key fields>`,
// `v:<a value in a set>`, and `.` for a node that is owned itself and also has children. A leaf is owned whole.
import type { Frozen, ManagedFieldsEntry } from '@keelson/client';
import { isFields, type Fields } from '../merge.js';

export interface FieldSet {
  readonly [key: string]: FieldSet | undefined;
}

export interface FieldManagers {
  readonly own: string;
  readonly former: readonly string[];
}

export type Entries = Frozen<ManagedFieldsEntry[]>;
export type Entry = Entries[number];

export const fieldsOf = (entry: Entry | undefined) => (entry?.fieldsV1 ?? {}) as FieldSet;

export const isApplyBy = (entry: Entry, manager: string) =>
  entry.manager === manager && entry.operation === 'Apply' && !entry.subresource;

export const isByAnyOf = (entry: Entry, managers: readonly string[]) =>
  !entry.subresource && managers.includes(entry.manager ?? '');

/** How a node tells the items of its list apart, or nothing if it owns the list whole. */
export function listKeysOf(node: FieldSet) {
  const keys = Object.keys(node).filter((key) => key.startsWith('k:') || key.startsWith('v:'));
  if (keys.length === 0) return undefined;
  const valueOf = (key: string) => JSON.parse(key.slice(2)) as unknown;
  const names = keys[0]!.startsWith('k:') ? Object.keys(valueOf(keys[0]!) as Fields) : undefined;
  const idOf = (item: unknown) =>
    names && isFields(item) ? `k:${JSON.stringify(item, names)}` : `v:${JSON.stringify(item)}`;
  let spellings: Map<string, string> | undefined;
  function keyOf(item: unknown): string {
    const id = idOf(item);
    if (node[id]) return id;
    // The server escapes some characters in its own way.
    spellings ??= new Map(keys.map((key) => [idOf(valueOf(key)), key]));
    return spellings.get(id) ?? id;
  }
  return { names, count: keys.length, keyOf };
}

export function union(sets: readonly FieldSet[]): FieldSet {
  const keys = new Set(sets.flatMap((set) => Object.keys(set)));
  return Object.fromEntries(
    [...keys].map((key) => {
      const nodes = sets.map((set) => set[key]).filter((node) => node !== undefined);
      const merged = union(nodes);
      return [key, nodes.some(isLeaf) && !isLeaf(merged) ? { '.': {}, ...merged } : merged];
    }),
  );
}

export interface Transfer {
  /** Field managers whose entries are taken over whole. */
  readonly managers?: readonly string[];
  /** Paths that are taken from whoever has them. */
  readonly paths?: readonly (readonly string[])[];
}

/** The entries as if `manager` had applied those fields too, so that its next apply removes any that it leaves out. */
export function transferFields(
  entries: Entries,
  { manager, apiVersion }: { readonly manager: string; readonly apiVersion: string },
  { managers = [], paths = [] }: Transfer,
): Entry[] {
  const isTaken = (entry: Entry) => isApplyBy(entry, manager) || isByAnyOf(entry, managers);
  const single = (path: readonly string[]) => path.reduceRight<FieldSet>((node, key) => ({ [key]: node }), {});
  const fieldsV1 = union([...entries.filter(isTaken).map(fieldsOf), ...paths.map(single)]);
  const others = entries
    .filter((entry) => !isTaken(entry))
    .map((entry) => ({ ...entry, fieldsV1: paths.reduce(without, fieldsOf(entry)) }));
  const own = { manager, apiVersion, operation: 'Apply', fieldsType: 'FieldsV1', fieldsV1 };
  return [own, ...others.filter((entry) => !isLeaf(entry.fieldsV1))] as Entry[];
}

export const isLeaf = (node: FieldSet) => Object.keys(node).length === 0;

function without(set: FieldSet, [key, ...rest]: readonly string[]): FieldSet {
  const { [key!]: node, ...others } = set;
  if (!node || (rest.length > 0 && isLeaf(node))) return set;
  const left = rest.length > 0 ? without(node, rest) : {};
  return isLeaf(left) ? others : { ...others, [key!]: left };
}
