type Fields = Record<string, unknown>;

/**
 * Deep-freezes parsed JSON in place, and puts in each part of `like` that it equals. Versions of one object, and siblings,
 * are mostly alike, so this saves both memory and freezing. `like` is already frozen; if all is equal, it is the result.
 */
export function freezeSharing<T>(value: T, like: unknown): T {
  return isNested(value) ? (freezeNested(value, like) as T) : value;
}

const isNested = (value: unknown): value is Fields => typeof value === 'object' && value !== null;

/** Lists and maps share one function: two would be inlined into each other, and take longer to compile. */
function freezeNested(value: Fields, other: unknown): unknown {
  const comparable = isNested(other) && Array.isArray(other) === Array.isArray(value);
  const like = comparable ? other : undefined;
  let equal = comparable;
  if (Array.isArray(value)) {
    equal &&= like!.length === value.length;
    for (let index = 0; index < value.length; index++) {
      const counterpart = like?.[index];
      let item: unknown = value[index];
      if (isNested(item)) item = value[index] = freezeNested(item, counterpart);
      equal &&= item === counterpart;
    }
    return equal ? like : Object.freeze(value);
  }

  let count = 0;
  for (const name in value) {
    const field = value[name];
    // Asked first: V8 is slow to read an absent field, and remembers each that it has tried.
    const counterpart = like && Object.hasOwn(like, name) ? like[name] : undefined;
    count++;
    if (isNested(field) ? freezeNested(field, counterpart) !== counterpart : field !== counterpart) equal = false;
    // JSON.parse shares the short strings by itself.
    else if (isNested(field) || (typeof field === 'string' && field.length > 10)) value[name] = counterpart;
  }
  // Counted in a loop, which unlike Object.keys allocates nothing.
  if (equal) for (const _name in like) count--;
  return equal && count === 0 ? like : Object.freeze(value);
}

/** For what a transform returns, which need not be JSON. */
export function freezeDeep<T>(value: T): T {
  if (typeof value !== 'object' || value === null || Object.isFrozen(value) || ArrayBuffer.isView(value)) return value;
  Object.values(Object.freeze(value)).forEach(freezeDeep);
  return value;
}
