type Fields = Record<string, unknown>;

/**
 * Deep-freezes parsed JSON in place, and puts in each part of `like` that it equals. Versions of one object, and siblings,
 * are mostly alike, so this saves both memory and freezing. `like` is already frozen; if all is equal, it is the result.
 */
export function freezeSharing<T>(value: T, like: unknown): T {
  if (!isNested(value)) return value;
  if (Array.isArray(value)) return freezeArray(value, Array.isArray(like) ? like : undefined) as T;
  const comparable = isNested(like) && !Array.isArray(like) && like !== Object.prototype;
  return freezeFields(value as Fields, comparable ? (like as Fields) : undefined) as T;
}

const isNested = (value: unknown): value is object => typeof value === 'object' && value !== null;

function freezeArray(items: unknown[], like: readonly unknown[] | undefined): readonly unknown[] {
  let equal = like?.length === items.length;
  for (let index = 0; index < items.length; index++) {
    const counterpart = like?.[index];
    let item = items[index];
    if (isNested(item)) item = items[index] = freezeSharing(item, counterpart);
    if (equal && item !== counterpart) equal = false;
  }
  return equal ? like! : Object.freeze(items);
}

function freezeFields(fields: Fields, like: Fields | undefined): Fields {
  let equal = like !== undefined;
  let count = 0;
  for (const name in fields) {
    const value = fields[name];
    count++;
    if (isNested(value)) {
      const counterpart = like?.[name];
      if (freezeSharing(value, counterpart) === counterpart) fields[name] = counterpart;
      else equal = false;
    } else if (like && value === like[name]) {
      // JSON.parse shares the short ones by itself.
      if (typeof value === 'string' && value.length > 10) fields[name] = like[name];
    } else {
      equal = false;
    }
  }
  // Counted in a loop, which unlike Object.keys allocates nothing.
  if (equal) for (const _name in like) count--;
  return equal && count === 0 ? like! : Object.freeze(fields);
}

/** For what a transform returns, which need not be JSON. */
export function freezeDeep<T>(value: T): T {
  if (typeof value !== 'object' || value === null || Object.isFrozen(value) || ArrayBuffer.isView(value)) return value;
  Object.values(Object.freeze(value)).forEach(freezeDeep);
  return value;
}
