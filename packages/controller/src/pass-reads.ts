import type { Frozen, KubeObject, ObjectKey, Resource } from '@keelson/client';
import { formatKey } from '@keelson/client/internal';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import type { HoldReleaser } from './outside/hold-releaser.js';
import { heldId, type Holds } from './outside/holds.js';
import type { PassScope } from './pass-scope.js';
import type { ReconciledObject } from './reconciled-object.js';
import type { Read, ReadOptions, References } from './references.js';

export interface ReadsHost {
  readonly references: References;
  readonly holds: Holds | undefined;
  readonly releaser: HoldReleaser | undefined;
}

/** What one pass has read, and holds. */
export class PassReads {
  readonly #host: ReadsHost;
  readonly #owner: ReconciledObject;
  readonly #scope: PassScope;
  readonly #step: 'reconcile' | 'cleanup';
  #held: Set<string> | undefined;

  constructor(host: ReadsHost, owner: ReconciledObject, scope: PassScope, step: 'reconcile' | 'cleanup') {
    this.#host = host;
    this.#owner = owner;
    this.#scope = scope;
    this.#step = step;
  }

  readonly read = (async (resource: Resource, key: ObjectKey, options?: ReadOptions) => {
    const settled = this.#scope.beginWrite();
    return this.#read(resource, key, options).finally(settled);
  }) as Read;

  /** For a pass that has run to its end, and so has said all that it needs. */
  async dropOtherHolds(): Promise<void> {
    const { holds, releaser } = this.#host;
    releaser!.consider(await holds!.keepOnly(this.#owner, this.#held ?? new Set()));
  }

  async #read(resource: Resource, key: ObjectKey, options: ReadOptions = {}): Promise<Frozen<KubeObject> | undefined> {
    const { references, holds } = this.#host;
    const owner = this.#owner;
    checkOptions('read', options, { hold: option.boolean });
    const object = await references.read(owner.object.metadata, this.#scope.client, resource, key);
    if (!options.hold) return object;

    const views = holds?.views.filter(
      (view) => view.resource.kind === resource.kind && view.resource.group === resource.group,
    );
    if (!views?.length)
      throw new TypeError(`hold needs { resource: ${resource.kind}, hold: true } in the controller's reads`);
    if (!object || owner.place === 'gone') return object;
    const { namespace } = owner.object.metadata;
    const view = views.find((each) => each.watches(object.metadata.namespace));
    if (!view || (namespace && object.metadata.namespace !== namespace)) {
      throw new TypeError(
        `${owner.name} cannot hold ${resource.kind} ${formatKey(object.metadata)}, which is outside its namespace`,
      );
    }
    (this.#held ??= new Set()).add(heldId(view, object.metadata));
    // Nothing new should be built on an object that is about to go. A clean-up uses what is left.
    return (await holds!.take(owner, view, object.metadata)) || this.#step === 'cleanup' ? object : undefined;
  }
}
