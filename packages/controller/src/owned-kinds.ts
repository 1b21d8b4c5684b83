import type { ControllerView } from '@keelson/cache/internal';
import type { Client, Frozen, KubeObject, Resource } from '@keelson/client';
import { formatKey, resourceName } from '@keelson/client/internal';
import { distantOwnerOf, proofOf } from './apply/distant.js';
import type { FieldManagers } from './apply/managed-fields.js';
import { ownerOf, type Owner } from './apply/ownership.js';
import { isBuiltIn } from './built-in.js';

/** An entry of `owns`. */
export interface OwnedKind {
  readonly view: ControllerView;
  readonly metadataOnly: boolean;
  /** Whether a selector may keep an object out of the informer. */
  readonly selective: boolean;
  readonly anyNamespace: boolean;
}

type TypeMeta = Pick<KubeObject, 'apiVersion' | 'kind'>;

/** The kinds in a controller's `owns`, and each owner's children among them. */
export class OwnedKinds implements Iterable<OwnedKind> {
  readonly ownerKind: Resource;
  readonly #kinds: readonly OwnedKind[];
  readonly #managers: FieldManagers;
  readonly #released: AbortSignal;
  /** Made when first needed, since many controllers never ask. */
  readonly #byOwner = new Map<OwnedKind, ReturnType<ControllerView['index']>>();
  readonly #hasStatus = new Map<string, boolean>();

  constructor(ownerKind: Resource, kinds: readonly OwnedKind[], managers: FieldManagers, released: AbortSignal) {
    this.ownerKind = ownerKind;
    this.#managers = managers;
    this.#kinds = kinds;
    this.#released = released;
  }

  [Symbol.iterator](): Iterator<OwnedKind> {
    return this.#kinds[Symbol.iterator]();
  }

  /** There can be several, with different scopes. */
  matching({ apiVersion, kind }: TypeMeta): OwnedKind[] {
    return this.#kinds.filter(({ view: { resource } }) => resource.kind === kind && resource.apiVersion === apiVersion);
  }

  /** Throws, in the name of `call`, for a kind that is not among them. */
  require(type: TypeMeta, call: string, why: string): [OwnedKind, ...OwnedKind[]] {
    const [first, ...others] = this.matching(type);
    if (!first) throw new TypeError(`${call} needs ${type.kind} in the controller's owns, ${why}`);
    return [first, ...others];
  }

  childrenOf({ object: { metadata } }: Owner, kind: OwnedKind): Frozen<KubeObject>[] {
    return [
      ...this.#lookUp(kind, metadata.uid, metadata.namespace),
      ...this.distantChildrenOf(formatKey(metadata), kind),
    ];
  }

  /** It leaves out those that the cache knows to be forged. */
  distantChildrenOf(ownerKey: string, kind: OwnedKind): Frozen<KubeObject>[] {
    return (kind.anyNamespace ? this.#lookUp(kind, ownerKey, undefined) : []).filter((child) => {
      const entries = kind.view.managedFieldsOf(child);
      return distantOwnerOf(child, this.ownerKind) && (!entries || proofOf(entries, this.#managers));
    });
  }

  /** A distant child goes by its owner's key, and any other by its owner's UID. */
  #lookUp(kind: OwnedKind, owner: string, namespace: string | undefined): Frozen<KubeObject>[] {
    const indexer = (child: KubeObject) => distantOwnerOf(child, this.ownerKind) ?? ownerOf(child)?.uid;
    if (!this.#byOwner.has(kind)) this.#byOwner.set(kind, kind.view.index(indexer, this.#released));
    return this.#byOwner.get(kind)!(owner, namespace);
  }

  /** Whether a custom object of this kind that has no status is still to get one. Until that is known, it is. */
  hasStatus(resource: Resource): boolean {
    return Boolean(resource.status) || (!resource.spec && (this.#hasStatus.get(resourceName(resource)) ?? true));
  }

  /** A kind with schemas says by itself whether it has a status. Of any other, the server does. */
  learnOfStatus(resource: Resource, client: Client): Promise<unknown> | undefined {
    const name = resourceName(resource);
    if (isBuiltIn(resource) || resource.spec || resource.status || this.#hasStatus.has(name)) return undefined;
    return client
      .serves({ ...resource, plural: `${resource.plural}/status` })
      .then((served) => this.#hasStatus.set(name, served));
  }
}
