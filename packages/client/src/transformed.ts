import type { KubeObject } from './object.js';

/**
 * An informer's `transform` may leave fields out, and replacing the stored object with the result would erase them. The
 * mark is a plain field, so that it survives every way to copy an object, and is in `metadata`, which every copy needs.
 */
export const TRANSFORMED = 'keelson.dev/transformed';

/** Marks the object in place, or a shallow copy of it if it is frozen. `kept` is metadata that no transform can take away. */
export function markTransformed<T extends KubeObject>(object: T, kept: Partial<KubeObject['metadata']> = {}): T {
  const metadata = Object.assign({}, object.metadata, kept, { [TRANSFORMED]: true });
  if (!Object.isFrozen(object)) return Object.assign(object, { metadata });
  return Object.assign(Object.create(Object.getPrototypeOf(object) as object | null) as T, object, { metadata });
}

/** Why this is not all of the stored object, if it is known not to be. */
export function whyPartial({ kind, metadata }: { kind?: string; metadata?: object }): string | undefined {
  if (kind === 'PartialObjectMetadata') return 'was read with metadataOnly';
  return metadata && TRANSFORMED in metadata ? "comes from an informer's transform" : undefined;
}
