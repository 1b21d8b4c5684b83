import type { KubeObject } from '@keelson/client';
import { formatKey, parseKey } from '@keelson/client/internal';
import { Objects } from './objects.js';
import { isShown, Omitted } from './omitted.js';

/** An indexer that cannot throw. `key` is given only when the object enters the table. */
export type IndexValues = (object: KubeObject, key?: string) => readonly unknown[];

/** Most index values belong to one object, and a Set for each would outweigh it. */
type Bucket = KubeObject | Set<KubeObject>;

/** Objects by key, and the indexes over them. */
export class Table {
  readonly objects = new Objects();
  /** Those of the objects that only stand in for one. They are in no index. */
  readonly omitted = new Set<Omitted>();
  readonly #indexes = new Map<IndexValues, Map<unknown, Bucket>>();

  constructor(indexes: Iterable<IndexValues> = []) {
    for (const index of indexes) this.addIndex(index);
  }

  get indexes(): Iterable<IndexValues> {
    return this.#indexes.keys();
  }

  put(key: string, object: KubeObject | undefined): void {
    const previous = object ? this.objects.set(object) : this.objects.remove(parseKey(key));
    if (previous === object) return;
    if (previous instanceof Omitted) this.omitted.delete(previous);
    if (object instanceof Omitted) this.omitted.add(object);
    this.#indexes.forEach((buckets, valuesOf) => {
      if (isShown(previous)) valuesOf(previous).forEach((value) => leave(buckets, value, previous));
      if (isShown(object)) valuesOf(object, key).forEach((value) => enter(buckets, value, object));
    });
  }

  /** Shows the indexers an object that is already in, so that they can complain of it again. */
  recheck(key: string): void {
    const object = this.objects.get(key);
    if (isShown(object)) for (const valuesOf of this.#indexes.keys()) valuesOf(object, key);
  }

  addIndex(valuesOf: IndexValues): void {
    if (this.#indexes.has(valuesOf)) return;
    const buckets = new Map<unknown, Bucket>();
    this.#indexes.set(valuesOf, buckets);
    for (const object of this.objects.all().filter(isShown)) {
      for (const value of valuesOf(object, formatKey(object.metadata))) enter(buckets, value, object);
    }
  }

  removeIndex(valuesOf: IndexValues): void {
    this.#indexes.delete(valuesOf);
  }

  lookUp(valuesOf: IndexValues, value: unknown): KubeObject[] {
    const bucket = this.#indexes.get(valuesOf)?.get(value);
    return bucket instanceof Set ? [...bucket] : bucket ? [bucket] : [];
  }
}

function enter(buckets: Map<unknown, Bucket>, value: unknown, object: KubeObject): void {
  const bucket = buckets.get(value);
  if (bucket instanceof Set) bucket.add(object);
  else buckets.set(value, bucket ? new Set([bucket, object]) : object);
}

function leave(buckets: Map<unknown, Bucket>, value: unknown, object: KubeObject): void {
  const bucket = buckets.get(value);
  const emptied = bucket instanceof Set ? bucket.delete(object) && bucket.size === 0 : bucket === object;
  if (emptied) buckets.delete(value);
}
