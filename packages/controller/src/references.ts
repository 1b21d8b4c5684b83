import { InvalidObjectError } from '@keelson/cache';
import { checkSpec, freezeDeep, type ControllerView } from '@keelson/cache/internal';
import type { Client, Frozen, KubeObject, ObjectKey, Resource } from '@keelson/client';
import { formatKey, hasReached, resourceName, scopedKey } from '@keelson/client/internal';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import { readLive } from './reads.js';

/**
 * Another object, such as a Secret that the spec names, or nothing. The namespace is the owner's unless given. Its change or
 * arrival brings another pass. The kind must be in the controller's `reads`.
 */
export type Read = <T extends KubeObject>(
  resource: Resource<T>,
  key: ObjectKey,
  options?: ReadOptions,
) => Promise<Frozen<T> | undefined>;

export interface ReadOptions {
  /** Keeps the object, by a finalizer, until no owner needs it, so that `cleanup` still has it. @defaultValue false */
  readonly hold?: boolean;
}

interface Reference {
  readonly id: string;
  /** The keys whose latest pass read it. */
  readonly readers: Set<string>;
  object?: Frozen<KubeObject>;
}

/**
 * What passes have read with `read`. The informers of `reads` hold only names and versions. An object is held in full only
 * while some key's latest pass has read it, so an operator that needs one Secret does not hold them all.
 */
export class References {
  readonly #views: readonly ControllerView[];
  readonly #byId = new Map<string, Reference>();
  readonly #byReader = new Map<string, Set<Reference>>();

  constructor(views: readonly ControllerView[]) {
    this.#views = views;
  }

  readersOf(resource: Resource, key: ObjectKey): Iterable<string> {
    return this.#byId.get(idOf(resource, key))?.readers ?? [];
  }

  /** Call it as a pass begins, and the result when it has ended: what it has not read again is then let go. */
  begin(reader: string): () => void {
    const before = this.#byReader.get(reader);
    this.#byReader.delete(reader);
    return () => {
      for (const reference of before ?? []) {
        if (this.#byReader.get(reader)?.has(reference)) continue;
        reference.readers.delete(reader);
        if (reference.readers.size === 0) this.#byId.delete(reference.id);
      }
    };
  }

  async read(
    owner: ObjectKey,
    client: Client,
    resource: Resource,
    given: ObjectKey,
  ): Promise<Frozen<KubeObject> | undefined> {
    const { name, namespace = owner.namespace } = given ?? {};
    checkOptions('read', { name, namespace }, { name: option.required(option.text), namespace: option.text });
    const key = scopedKey(resource, { name, namespace });
    const views = this.#views.filter(
      (view) => view.resource.plural === resource.plural && view.resource.apiVersion === resource.apiVersion,
    );
    const view = views.find((each) => each.watches(key.namespace)) ?? views[0];
    if (!view)
      throw new TypeError(`read needs ${resource.kind} in the controller's reads, to be woken when it changes`);

    const known = view.informer.get(key)?.metadata;
    const reference = this.#add(formatKey(owner), idOf(resource, key));
    const held = reference.object?.metadata;
    if (!known) reference.object = undefined;
    else if (held?.uid !== known.uid || !hasReached(held.resourceVersion, known.resourceVersion)) {
      reference.object = freezeDeep(await readLive(client, resource, key));
    }
    const { object } = reference;
    const invalid = object && checkSpec(resource.spec, object);
    if (invalid) throw new InvalidObjectError(resource.kind, object, invalid);
    return object;
  }

  #add(reader: string, id: string): Reference {
    const reference = this.#byId.get(id) ?? { id, readers: new Set() };
    this.#byId.set(id, reference);
    this.#byReader.set(reader, (this.#byReader.get(reader) ?? new Set()).add(reference));
    reference.readers.add(reader);
    return reference;
  }
}

const idOf = (resource: Resource, key: ObjectKey) => `${resourceName(resource)}/${resource.version} ${formatKey(key)}`;
