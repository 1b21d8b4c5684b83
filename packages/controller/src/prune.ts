import { isDeepStrictEqual } from 'node:util';
import { ConflictError, type Frozen, type KubeObject, type Resource } from '@keelson/client';
import { formatKey, resourceName } from '@keelson/client/internal';
import { describeChild } from './apply/child.js';
import { deleteChild, otherApplierOf, wasAppliedFor, type FieldManagers } from './apply/deletion.js';
import { controllerOf } from './apply/ownership.js';
import type { Events } from './events/recorder.js';
import type { OwnedKinds } from './owned-kinds.js';
import { readLive } from './reads.js';
import type { ReconciledObject } from './reconciled-object.js';

const TRIES = 3;

/** Names a child in the same way in every version of its kind. */
export const childId = (resource: Resource, metadata: Parameters<typeof formatKey>[0]) =>
  `${resourceName(resource)} ${formatKey(metadata)}`;

/** Deletes the children that a controller no longer applies. The cache finds them, and only the server's word condemns one. */
export class Pruner {
  readonly #owned: OwnedKinds;
  readonly #managers: FieldManagers;
  /** Cached versions that have been read and spared, so that a settled owner asks the server nothing. */
  readonly #spared = new WeakSet<object>();

  constructor(owned: OwnedKinds, managers: FieldManagers) {
    this.#owned = owned;
    this.#managers = managers;
  }

  /** `wanted` holds the `childId` of each child that the pass has applied. */
  async prune(owner: ReconciledObject, wanted: ReadonlySet<string>, events: Events): Promise<void> {
    const candidates = [...this.#owned].flatMap((kind) =>
      this.#owned
        .childrenOf(owner, kind)
        .filter((child) => controllerOf(child) && !child.metadata.deletionTimestamp && !this.#spared.has(child))
        .filter(
          (child) =>
            !wanted.has(childId(kind.view.resource, child.metadata)) && kind.view.managedFieldsOf(child)?.length !== 0,
        )
        .map((child) => ({ resource: kind.view.resource, child })),
    );
    if (candidates.length === 0 || !(await isStillWhatPassSaw(owner))) return;
    for (const { resource, child } of candidates) {
      if (!(await this.#delete(owner, resource, child, events))) this.#spared.add(child);
    }
  }

  /** Resolves with false if the child stays. */
  async #delete(
    owner: ReconciledObject,
    resource: Resource,
    cached: Frozen<KubeObject>,
    events: Events,
  ): Promise<boolean> {
    for (let left = TRIES - 1; ; left--) {
      const child = await readLive(owner.client, resource, cached.metadata, { managedFields: true });
      if (child?.metadata.uid !== cached.metadata.uid || child.metadata.deletionTimestamp) return true;
      if (!wasAppliedFor(child, owner, this.#managers)) return false;
      const other = otherApplierOf(child, this.#managers);
      if (other) {
        events.warning('NotPruned', `left ${describeChild(resource, child)}, which "${other}" has applied too`);
        return false;
      }
      try {
        const deleted = await deleteChild(owner.client, resource, child, 'Background');
        if (deleted) events.normal('Pruned', `deleted ${describeChild(resource, child)}, which is no longer applied`);
        return true;
      } catch (error) {
        if (left === 0 || !(error instanceof ConflictError)) throw error;
      }
    }
  }
}

/**
 * A cache that lags can show a spec which no longer wants a child, while the real one does. And an owner that is being
 * deleted may be orphaning its children.
 */
export async function isStillWhatPassSaw(owner: ReconciledObject): Promise<boolean> {
  const seen = owner.object.metadata;
  const { metadata: latest } = await owner.latest();
  const hasSameSpec = latest.generation !== undefined && latest.generation === owner.generations.last;
  const isSame =
    latest.resourceVersion === seen.resourceVersion ||
    (hasSameSpec && isDeepStrictEqual([latest.labels, latest.annotations], [seen.labels, seen.annotations]));
  if (!isSame) owner.overtaken = true;
  return isSame && !latest.deletionTimestamp;
}
