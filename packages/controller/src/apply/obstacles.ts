import { AlreadyExistsError, ApiError, type Client, type Resource } from '@keelson/client';
import type { Fields } from '../merge.js';
import type { Child } from './child.js';
import { isDropped, isListItem, partsOf, remainderOf, type Field } from './field-tree.js';

const MAX_SUSPECTS = 16;

const causesOf = (error: unknown) => (error instanceof ApiError && error.code === 422 && error.details?.causes) || [];
const nameOf = ({ field = '' }: { readonly field?: string }) => field.replace(/\[[^\]]*\]/g, '');
/** What the server found invalid, each as `<reason> <field>`. */
const faultsOf = (error: unknown) => causesOf(error).map((cause) => `${cause.reason} ${nameOf(cause)}`);

export const isInvalid = (error: unknown) => causesOf(error).length > 0;

/**
 * When an apply drops the last entry of a map or list that stays, the server's merge leaves `null` there, which a CRD's
 * schema then refuses. Returns a JSON Patch that empties each such field beforehand.
 */
export function emptyBeforehand(root: Field, refusal: unknown) {
  const nulls = causesOf(refusal)
    .filter(({ message }) => message?.startsWith('Invalid value: "null"'))
    .map(nameOf);
  function emptiedIn(field: Field): Field[] {
    const parts = partsOf(field);
    if (!nulls.includes(field.name)) return parts.filter((part) => !isDropped(part)).flatMap(emptiedIn);
    // The index in a refusal counts merged items, so it does not say which of the stored ones is meant.
    const isMeant = field.pathInStored.every((step) => typeof step === 'string') || parts.every(isDropped);
    return isMeant && parts.length > 0 && Object.keys(field.desired ?? {}).length === 0 ? [field] : [];
  }
  const escape = (step: string | number) => `/${String(step).replaceAll('~', '~0').replaceAll('/', '~1')}`;
  return emptiedIn(root).map(({ stored, pathInStored }) => ({
    op: 'replace' as const,
    path: pathInStored.map(escape).join(''),
    value: Array.isArray(stored) ? [] : {},
  }));
}

/**
 * A valid child can be refused because of what it is merged with, as `Recreate` is because of the defaulted `rollingUpdate`.
 * This finds those fields, at or beside the refused paths, by dry-run creates. A field is blamed only if adding it to the
 * valid child brings about the same refusal, so the change of an immutable field blames none.
 */
export async function findObstacles(
  { client, resource }: { readonly client: Client; readonly resource: Resource },
  root: Field,
  refusal: unknown,
): Promise<Field[]> {
  const faults = faultsOf(refusal);
  const foreign = foreignFieldsIn(root);
  const suspects = foreign.filter(({ name }) => causesOf(refusal).some((cause) => areNeighbours(name, nameOf(cause))));
  // A suspect may rely on one of these, as a volume mount does on its volume.
  const context = foreign.filter((field) => field.theirs && !suspects.includes(field));

  const tryCreate = (added: readonly Field[]) =>
    client.create(resource, withFields(root.desired as Child, added), { dryRun: true }).then(
      () => [],
      (error: unknown) => {
        if (error instanceof AlreadyExistsError || isInvalid(error)) return faultsOf(error);
        // Without an answer nothing is certain, and the next pass asks again.
        throw refusal;
      },
    );
  const isRefusedWith = async (added: Field[]) => (await tryCreate(added)).some((f) => faults.includes(f));

  if (suspects.length === 0 || (await tryCreate([])).length > 0) return [];
  if (context.length > 0 && (await isRefusedWith(context))) return [];
  const obstacles = [];
  for (const suspect of suspects.slice(0, MAX_SUSPECTS)) {
    if (await isRefusedWith([...context, suspect])) obstacles.push(suspect);
  }
  return obstacles;
}

function areNeighbours(name: string, refused: string): boolean {
  const parentOf = (path: string) => path.slice(0, Math.max(0, path.lastIndexOf('.')));
  return refused.startsWith(`${name}.`) || [refused, parentOf(refused)].includes(parentOf(name));
}

/** What the stored child has and the desired one has not, but an apply would keep. */
function foreignFieldsIn(field: Field): Field[] {
  const kept = partsOf(field).filter((part) => !isDropped(part));
  return kept.flatMap((part) => (part.desired === undefined ? [part] : foreignFieldsIn(part)));
}

function withFields(desired: Child, added: readonly Field[]): Child {
  const copy = structuredClone(desired);
  for (const field of added) {
    const parent = field.pathInDesired
      .slice(0, -1)
      .reduce<unknown>((node, step) => (node as Fields | null)?.[step], copy);
    if (!isListItem(field)) Object.assign(parent ?? {}, { [field.pathInDesired.at(-1)!]: remainderOf(field) });
    else if (Array.isArray(parent)) parent.push(remainderOf(field));
  }
  return copy;
}
