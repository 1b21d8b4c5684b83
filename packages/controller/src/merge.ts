import { isDeepStrictEqual } from 'node:util';

export type Fields = Readonly<Record<string, unknown>>;

export const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const own = (fields: Fields, name: string) => (Object.hasOwn(fields, name) ? fields[name] : undefined);

/** The value as the server would get it, with `undefined` in a map kept as `null`, which removes a field. */
export function toPatch(value: Fields): Fields {
  const entries = Object.entries(value).map(([name, field]) => {
    const isMap = isFields(field) && !('toJSON' in field);
    return [name, isMap ? toPatch(field) : (JSON.parse(JSON.stringify(field ?? null)) as unknown)] as const;
  });
  return Object.fromEntries(entries);
}

/** Applies a JSON merge patch. */
export function merge(base: Fields, patch: Fields): Fields {
  const merged = new Map(Object.entries(base));
  for (const [name, value] of Object.entries(patch)) {
    const before = merged.get(name);
    if (value === null) merged.delete(name);
    else merged.set(name, isFields(value) ? merge(isFields(before) ? before : {}, value) : value);
  }
  return Object.fromEntries(merged);
}

/** The smallest merge patch from one to the other, so that no field is written back that did not change. */
export function difference(from: Fields, to: Fields): Fields | undefined {
  const changes = Object.keys({ ...from, ...to }).flatMap((name) => {
    const [before, after] = [own(from, name), own(to, name)];
    if (before === after || isDeepStrictEqual(before, after)) return [];
    return [[name, isFields(before) && isFields(after) ? difference(before, after) : (after ?? null)] as const];
  });
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}
