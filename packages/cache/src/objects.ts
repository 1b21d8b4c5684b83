import type { KubeObject, ObjectKey } from '@keelson/client';
import { parseKey } from '@keelson/client/internal';

const MAX_ARGUMENTS = 10_000;

/** Objects by namespace, then by name. So a read builds and hashes no key, and none is stored. */
export class Objects {
  size = 0;
  readonly #byNamespace = new Map<string | undefined, Map<string, KubeObject>>();

  find({ namespace, name }: ObjectKey): KubeObject | undefined {
    return this.#byNamespace.get(namespace)?.get(name);
  }

  get(key: string): KubeObject | undefined {
    return this.find(parseKey(key));
  }

  has(key: string): boolean {
    return this.get(key) !== undefined;
  }

  /** Returns the one that it replaces. */
  set(object: KubeObject): KubeObject | undefined {
    const { namespace, name } = object.metadata;
    let byName = this.#byNamespace.get(namespace);
    if (!byName) this.#byNamespace.set(namespace, (byName = new Map()));
    const previous = byName.get(name);
    byName.set(name, object);
    if (!previous) this.size++;
    return previous;
  }

  /** Returns the one that was there. */
  remove({ namespace, name }: ObjectKey): KubeObject | undefined {
    const byName = this.#byNamespace.get(namespace);
    const previous = byName?.get(name);
    if (byName?.delete(name)) this.size--;
    if (byName?.size === 0) this.#byNamespace.delete(namespace);
    return previous;
  }

  /** The runtime copies and joins lists five times as fast as a loop, which counts because this cannot be paced. */
  all(): KubeObject[] {
    const lists = Array.from(this.#byNamespace.values(), (byName) => [...byName.values()]);
    let objects: KubeObject[] = [];
    while (lists.length > 0) objects = objects.concat(...lists.splice(0, MAX_ARGUMENTS));
    return objects;
  }

  within(namespace: string): KubeObject[] {
    return [...(this.#byNamespace.get(namespace)?.values() ?? [])];
  }
}
