import type { KubeObject, ObjectKey } from '@keelson/client';
import { parseKey } from '@keelson/client/internal';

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

  add(object: KubeObject): void {
    const { namespace, name } = object.metadata;
    let byName = this.#byNamespace.get(namespace);
    if (!byName) this.#byNamespace.set(namespace, (byName = new Map()));
    this.size -= byName.size;
    this.size += byName.set(name, object).size;
  }

  remove({ metadata: { namespace, name } }: KubeObject): void {
    const byName = this.#byNamespace.get(namespace);
    if (byName?.delete(name)) this.size--;
    if (byName?.size === 0) this.#byNamespace.delete(namespace);
  }

  all(): KubeObject[] {
    const objects: KubeObject[] = [];
    for (const byName of this.#byNamespace.values()) byName.forEach((object) => objects.push(object));
    return objects;
  }

  within(namespace: string): KubeObject[] {
    return [...(this.#byNamespace.get(namespace)?.values() ?? [])];
  }
}
