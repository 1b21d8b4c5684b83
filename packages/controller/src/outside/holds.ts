// A held object has one finalizer for the whole controller, so a thousand owners cost it one write. Each owner lists what it
// holds in an annotation, and counts for as long as it has the controller's finalizer.
import type { ControllerView } from '@keelson/cache/internal';
import { NotFoundError, type Client, type Frozen, type KubeObject, type ObjectKey } from '@keelson/client';
import { formatKey, parseKey, resourceName } from '@keelson/client/internal';
import { suffixOf } from '../apply/child.js';
import type { ReconciledObject } from '../reconciled-object.js';
import { Turns } from '../turns.js';

export interface HoldsOptions {
  readonly fieldManager: string;
  readonly owners: ControllerView;
  readonly ownersFinalizer: string;
  /** The entries of `reads` that have `hold`. */
  readonly views: readonly ControllerView[];
  readonly released: AbortSignal;
}

/** As in `secrets shop/login`. It is stored on owners. */
export const heldId = ({ resource }: ControllerView, key: ObjectKey) => `${resourceName(resource)} ${formatKey(key)}`;

/** Keeps the objects that a controller's owners need. */
export class Holds {
  readonly finalizer: string;
  readonly views: readonly ControllerView[];
  readonly #annotation: string;
  readonly #options: HoldsOptions;
  readonly #cachedHolders: ReturnType<ControllerView['index']>;
  /** A release must not come between an owner's record and its look at the finalizer. */
  readonly #turns = new Turns();

  constructor(options: HoldsOptions) {
    const { fieldManager, owners, views, released } = options;
    this.finalizer = `keelson.dev/hold-${suffixOf(fieldManager)}`;
    this.views = views;
    this.#annotation = `keelson.dev/holds-${suffixOf(fieldManager)}`;
    this.#options = options;
    this.#cachedHolders = owners.index((owner) => this.#heldBy(owner), released);
  }

  /** Whatever its finalizers are. Anyone can write an annotation, so one that makes no sense lists nothing. */
  listedBy({ metadata }: Frozen<KubeObject>): string[] {
    try {
      const ids = JSON.parse(metadata.annotations?.[this.#annotation] ?? '[]') as unknown[];
      return ids.filter((id) => typeof id === 'string');
    } catch {
      return [];
    }
  }

  /** Resolves with false if the object is gone, or is being deleted and can get no finalizer. */
  async take(owner: ReconciledObject, view: ControllerView, key: ObjectKey): Promise<boolean> {
    const id = heldId(view, key);
    await this.#list(owner, (ids) => [...ids, id]);
    return this.#turns.take(id, async () => {
      const { finalizers = [], deletionTimestamp, resourceVersion } = view.informer.get(key)?.metadata ?? {};
      if (finalizers.includes(this.finalizer)) return true;
      if (!resourceVersion || deletionTimestamp) return false;
      const metadata = { finalizers: [...finalizers, this.finalizer], resourceVersion };
      await owner.client.patch(view.resource, key, { metadata });
      return true;
    });
  }

  /** Resolves with those that the owner listed besides. */
  async keepOnly(owner: ReconciledObject, wanted: ReadonlySet<string>): Promise<string[]> {
    const before = await this.#list(owner, (ids) => ids.filter((id) => wanted.has(id)));
    return before.filter((id) => !wanted.has(id));
  }

  /** Removes the finalizer unless an owner needs it. Resolves with whether it is holding up a deletion. */
  release(id: string, client: Client): Promise<boolean> {
    return this.#turns.take(id, async () => {
      const { owners } = this.#options;
      const found = this.#find(id);
      const namespace = owners.resource.scope === 'Namespaced' ? found?.metadata.namespace : undefined;
      if (!found || !owners.watches(namespace)) return false;
      const { view, metadata } = found;
      // The cache lacks the owners of other shards, and those that have left the selectors.
      const holdsLive = async () =>
        (await client.list(owners.resource, { namespace, metadataOnly: true })).items.some((owner) =>
          this.#heldBy(owner).includes(id),
        );
      if (this.#cachedHolders(id, namespace).length > 0 || (await holdsLive()))
        return Boolean(metadata.deletionTimestamp);
      const finalizers = metadata.finalizers!.filter((name) => name !== this.finalizer);
      const patch = { metadata: { finalizers, resourceVersion: metadata.resourceVersion } };
      await client.patch(view.resource, metadata, patch).catch((error: unknown) => {
        if (!(error instanceof NotFoundError)) throw error;
      });
      return false;
    });
  }

  /** Only an object that has the finalizer. */
  #find(id: string) {
    const key = parseKey(id.slice(id.indexOf(' ') + 1));
    const isScoped = ({ resource }: ControllerView) => (resource.scope === 'Namespaced') === Boolean(key.namespace);
    const view = this.views.find((each) => heldId(each, key) === id && isScoped(each) && each.canRead(key.namespace));
    const metadata = key.name ? view?.informer.get(key)?.metadata : undefined;
    return view && metadata?.finalizers?.includes(this.finalizer) ? { view, metadata } : undefined;
  }

  #heldBy(owner: Frozen<KubeObject>): string[] {
    return owner.metadata.finalizers?.includes(this.#options.ownersFinalizer) ? this.listedBy(owner) : [];
  }

  /** Resolves with the list as it was. */
  #list(owner: ReconciledObject, change: (ids: string[]) => string[]): Promise<string[]> {
    return owner.inTurn(async () => {
      const before = this.listedBy(await owner.whole());
      const after = [...new Set(change(before))].sort();
      const value = after.length > 0 ? JSON.stringify(after) : null;
      if (after.join() !== before.join())
        await owner.patch({ metadata: { annotations: { [this.#annotation]: value } } });
      return before;
    });
  }
}
