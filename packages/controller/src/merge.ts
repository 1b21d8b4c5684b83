import { isDeepStrictEqual } from 'node:util';

export type Fields = Readonly<Record<string, unknown>>;

export const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const own = (fields: Fields, name: string) => (Object.hasOwn(fields, name) ? fields[name] : undefined);

/** The value as the server would get it, with `undefined` in a map kept as `null`, which removes a field. */
export function toPatch(value: Fields): Fields {
  return Object.fromEntries(Object.keys(value).map((name) => [name, toPatchValue(value[name])]));
}

function toPatchValue(value: unknown): unknown {
  if (typeof value === 'string') return value;
  return isFields(value) && !('toJSON' in value) ? toPatch(value) : JSON.parse(JSON.stringify(value ?? null));
}

/** Applies a JSON merge patch. */
export function merge(base: Fields, patch: Fields): Fields {
  const merged: [string, unknown][] = [];
  for (const name of namesOf(base, patch)) {
    const before = own(base, name);
    const change = own(patch, name);
    if (change === undefined) merged.push([name, before]);
    else if (change !== null)
      merged.push([name, isFields(change) ? merge(isFields(before) ? before : {}, change) : change]);
  }
  return Object.fromEntries(merged);
}

/** The smallest merge patch from one to the other, so that no field is written back that did not change. */
export function difference(from: Fields, to: Fields): Fields | undefined {
  const changes: [string, unknown][] = [];
  for (const name of namesOf(from, to)) {
    const before = own(from, name);
    const after = own(to, name);
    if (before === after || isDeepStrictEqual(before, after)) continue;
    changes.push([name, isFields(before) && isFields(after) ? difference(before, after) : (after ?? null)]);
  }
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}

export function namesOf(first: Fields, second: Fields): string[] {
  return Object.keys(first).concat(Object.keys(second).filter((name) => !Object.hasOwn(first, name)));
}
