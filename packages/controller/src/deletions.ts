import type { Frozen, KubeObject } from '@keelson/client';

const MAX_DELETIONS = 100_000;

/** Objects that `onDeleted` has yet to hear of, oldest first for each key. */
export class Deletions {
  readonly #byKey = new Map<string, readonly Frozen<KubeObject>[]>();
  #count = 0;

  add(key: string, object: Frozen<KubeObject>): void {
    if (this.#count >= MAX_DELETIONS) throw new Error(`onDeleted is ${MAX_DELETIONS} deletions behind`);
    this.#count++;
    this.#byKey.set(key, [...this.of(key), object]);
  }

  of(key: string): readonly Frozen<KubeObject>[] {
    return this.#byKey.get(key) ?? [];
  }

  takeAll(key: string): readonly Frozen<KubeObject>[] {
    const objects = this.of(key);
    this.#count -= objects.length;
    this.#byKey.delete(key);
    return objects;
  }

  dropOldest(key: string): void {
    const rest = this.of(key).slice(1);
    this.#count--;
    if (rest.length > 0) this.#byKey.set(key, rest);
    else this.#byKey.delete(key);
  }
}
