import type { Frozen, KubeObject } from '@keelson/client';
import { digest, type Child } from './child.js';

const MAX_CHILDREN = 50_000;

/** Remembers, for each child, one pair of a stored state and a desired one, so that the server is asked about it once. */
export class Outcomes {
  readonly #byUid = new Map<string, string>();

  has(stored: Frozen<KubeObject>, desired: Child): boolean {
    const known = this.#byUid.get(stored.metadata.uid);
    return known !== undefined && known === fingerprint(stored, desired);
  }

  add(stored: Frozen<KubeObject>, desired: Child): void {
    this.forget(stored);
    this.#byUid.set(stored.metadata.uid, fingerprint(stored, desired));
    if (this.#byUid.size > MAX_CHILDREN) this.#byUid.delete(this.#byUid.keys().next().value!);
  }

  forget({ metadata }: Frozen<KubeObject>): void {
    this.#byUid.delete(metadata.uid);
  }
}

/** Leaves out what moves by itself: the status, the version, and others' labels and annotations. */
function fingerprint(stored: Frozen<KubeObject> & { readonly status?: unknown }, desired: Child): string {
  const { apiVersion, kind, metadata, status, ...body } = stored;
  const applied = (['labels', 'annotations'] as const).map((map) =>
    Object.keys(desired.metadata[map] ?? {}).map((name) => metadata[map]?.[name]),
  );
  return digest(JSON.stringify([desired, body, applied, metadata.ownerReferences, metadata.finalizers]));
}
