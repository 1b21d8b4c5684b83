type Fields = Record<string, unknown>;

/**
 * Deep-freezes parsed JSON in place, and puts in each part of `like` that it equals. Versions of one object, and siblings,
 * are mostly alike, so this saves both memory and freezing. `like` is already frozen; if all is equal, it is the result.
 */
export function freezeSharing<T>(value: T, like: unknown): T {
  if (typeof value !== 'object' || value === null) return value === like ? (like as T) : value;
  if (Array.isArray(value)) return freezeArray(value, Array.isArray(like) ? like : undefined) as T;
  const comparable = typeof like === 'object' && like !== null && !Array.isArray(like) && like !== Object.prototype;
  return freezeFields(value as Fields, comparable ? (like as Fields) : undefined) as T;
}

function freezeArray(items: unknown[], like: readonly unknown[] | undefined): readonly unknown[] {
  let equal = like?.length === items.length;
  for (let index = 0; index < items.length; index++) {
    const counterpart = like?.[index];
    if ((items[index] = freezeSharing(items[index], counterpart)) !== counterpart) equal = false;
  }
  return equal ? like! : Object.freeze(items);
}

function freezeFields(fields: Fields, like: Fields | undefined): Fields {
  let equal = like !== undefined;
  let count = 0;
  for (const name in fields) {
    const counterpart = like?.[name];
    if ((fields[name] = freezeSharing(fields[name], counterpart)) !== counterpart) equal = false;
    count++;
  }
  return equal && Object.keys(like!).length === count ? like! : Object.freeze(fields);
}

/** For what a transform returns, which need not be JSON. */
export function freezeDeep<T>(value: T): T {
  if (typeof value !== 'object' || value === null || Object.isFrozen(value) || ArrayBuffer.isView(value)) return value;
  Object.values(Object.freeze(value)).forEach(freezeDeep);
  return value;
}
