import {
  Namespace,
  ResourceNotServedError,
  type Client,
  type Declarations,
  type KubeObject,
  type Resource,
} from '@keelson/client';
import { formatKey, resourceName } from '@keelson/client/internal';

/** They come and go by themselves, or are never stored. */
export const isIncidental = ({ plural }: Pick<Resource, 'plural'>) => /^(events|leases|\w+reviews)$/.test(plural);

export interface Entry {
  readonly resource: Resource;
  readonly object: KubeObject;
}

/** The objects of the kinds that matter, by `Kind namespace/name`. */
export type Objects = ReadonlyMap<string, Entry>;

/** The kinds that the operator has rights to, and those that the test has written. */
export class World {
  readonly #kinds = new Map<string, Resource>();
  readonly #client: Client;

  constructor(client: Client, crds: readonly Resource[], { access }: Declarations) {
    this.#client = client;
    const used = access.flatMap(({ resource }) => ('apiVersion' in resource ? (resource as Resource) : []));
    for (const resource of [...used, ...crds]) this.add(resource);
  }

  readonly add = (resource: Resource): undefined => {
    const isNew = !this.#kinds.has(resourceName(resource)) && resource.served !== false;
    if (isNew && !isIncidental(resource)) this.#kinds.set(resourceName(resource), resource);
  };

  async read({ metadataOnly }: { readonly metadataOnly: boolean }): Promise<Objects> {
    const lists = [...this.#kinds.values()].map(async (resource) => {
      const { items } = await this.#client.list(resource, { metadataOnly }).catch((error: unknown) => {
        if (error instanceof ResourceNotServedError) return { items: [] };
        throw error;
      });
      return items.map((object): [string, Entry] => [
        `${resource.kind} ${formatKey(object.metadata)}`,
        { resource, object },
      ]);
    });
    return new Map((await Promise.all(lists)).flat());
  }

  /** What the garbage collector or the namespace controller has yet to do. */
  uncollected(objects: Objects): string | undefined {
    const all = [...objects.values()].map(({ object }) => object.metadata);
    const uids = new Set(all.map(({ uid }) => uid));
    const kinds = new Set([...this.#kinds.values()].map(({ kind }) => kind));
    for (const [id, { resource, object }] of objects) {
      const { uid, deletionTimestamp, finalizers = [], ownerReferences = [] } = object.metadata;
      const isOrphan =
        ownerReferences.length > 0 && ownerReferences.every((owner) => kinds.has(owner.kind) && !uids.has(owner.uid));
      const waitsForDependent = () =>
        all.some((other) => other.deletionTimestamp && other.ownerReferences?.some((owner) => owner.uid === uid));
      const isDue = deletionTimestamp
        ? resource.kind === Namespace.kind ||
          finalizers.includes('orphan') ||
          (finalizers.includes('foregroundDeletion') && !waitsForDependent())
        : isOrphan;
      if (isDue) return `${id} has yet to be deleted`;
    }
    return undefined;
  }
}

/** Those that were made, written or deleted in between. */
export function changesBetween(before: Objects, after: Objects): [id: string, Entry][] {
  const versionIn = (objects: Objects, id: string) => objects.get(id)?.object.metadata.resourceVersion;
  return [...new Map([...before, ...after])].filter(([id]) => versionIn(before, id) !== versionIn(after, id));
}
