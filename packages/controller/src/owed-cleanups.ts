import type { Frozen, KubeObject } from '@keelson/client';
import { formatKey } from '@keelson/client/internal';

const MAX_SETTLED = 10_000;
const MAX_GONE = 100_000;

/**
 * The objects that have had our finalizer, each as it was last seen.
 *
 * A finalizer alone does not ensure a clean-up. `kubectl replace` strips it, and a delete that read the object just before
 * the finalizer landed goes through all the same. So the debt is also kept here, until the finalizer has done its job.
 */
export class OwedCleanups {
  /** There are several for a key while a re-created object waits for the clean-up of the last. */
  readonly #byKey = new Map<string, Frozen<KubeObject>[]>();
  /** A lagging watch can still show these as they were before their deletion. */
  readonly #settled = new Set<string>();
  readonly #gone = new Set<string>();

  add(object: Frozen<KubeObject>): void {
    if (this.#settled.has(object.metadata.uid)) return;
    const key = formatKey(object.metadata);
    this.#byKey.set(key, [...this.besides(key, object), object]);
  }

  has({ metadata }: Frozen<KubeObject>): boolean {
    return this.#byKey.get(formatKey(metadata))?.some((owed) => owed.metadata.uid === metadata.uid) ?? false;
  }

  /** Those of this name, other than `current`. */
  besides(key: string, current: Frozen<KubeObject> | undefined): Frozen<KubeObject>[] {
    return this.#byKey.get(key)?.filter(({ metadata }) => metadata.uid !== current?.metadata.uid) ?? [];
  }

  all(): Frozen<KubeObject>[] {
    return [...this.#byKey.values()].flat();
  }

  /** The watch has said so. */
  markDeleted(object: Frozen<KubeObject>): void {
    if (this.has(object)) this.#gone.add(object.metadata.uid);
  }

  wasDeleted({ metadata }: Frozen<KubeObject>): boolean {
    return this.#gone.has(metadata.uid);
  }

  /** Notes that only this record is left of the object. Returns whether there is room to keep it if its clean-up fails. */
  markGone({ metadata }: Frozen<KubeObject>): boolean {
    return this.#gone.add(metadata.uid).size <= MAX_GONE;
  }

  /** The object is no longer watched. If it is again, it is owed its clean-up again. */
  forget(object: Frozen<KubeObject>): void {
    const key = formatKey(object.metadata);
    const others = this.besides(key, object);
    if (others.length > 0) this.#byKey.set(key, others);
    else this.#byKey.delete(key);
    this.#gone.delete(object.metadata.uid);
  }

  settle(object: Frozen<KubeObject>): void {
    const { uid } = object.metadata;
    this.forget(object);
    if (this.#settled.add(uid).size > MAX_SETTLED) this.#settled.delete(this.#settled.values().next().value!);
  }
}
