import { isDeepStrictEqual } from 'node:util';
import { ConflictError, type Client, type Frozen, type KubeObject, type Resource } from '@keelson/client';
import { formatKey, resourceName } from '@keelson/client/internal';
import { describeChild } from './apply/child.js';
import { deleteChild, otherApplierOf, wasAppliedFor, wasAppliedFromAfar } from './apply/deletion.js';
import { wasRestored } from './apply/distant.js';
import type { FieldManagers } from './apply/managed-fields.js';
import { ownerOf } from './apply/ownership.js';
import type { Events } from './events/recorder.js';
import type { OwnedKind, OwnedKinds } from './owned-kinds.js';
import { readLive } from './reads.js';
import type { ReconciledObject } from './reconciled-object.js';

const TRIES = 3;

interface Candidate {
  readonly resource: Resource;
  readonly child: Frozen<KubeObject>;
}

interface Sentence {
  readonly client: Client;
  readonly events: Events;
  /** Completes the Event's note. */
  readonly why: string;
  /** Asked about the server's version. */
  readonly appliesTo: (child: KubeObject) => boolean;
}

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
    const candidates = this.#candidates((kind) => this.#owned.childrenOf(owner, kind)).filter(
      ({ resource, child }) => !wanted.has(childId(resource, child.metadata)) && !this.#spared.has(child),
    );
    if (candidates.length === 0 || !(await isStillWhatPassSaw(owner))) return;
    const appliesTo = (child: KubeObject) => wasAppliedFor(child, owner, this.#managers);
    const sentence = { client: owner.client, events, why: 'which is no longer applied', appliesTo };
    await this.#deleteAll(candidates, sentence, (child) => this.#spared.add(child));
  }

  hasDistantChildren(ownerKey: string): boolean {
    return this.#candidates((kind) => this.#owned.distantChildrenOf(ownerKey, kind)).length > 0;
  }

  /** Does what the garbage collector cannot. `isOwnerAbsent` spares what a restore has brought back before its owner. */
  deleteDistantChildren(
    ownerKey: string,
    client: Client,
    events: Events,
    { isOwnerAbsent = false } = {},
  ): Promise<void> {
    const candidates = this.#candidates((kind) => this.#owned.distantChildrenOf(ownerKey, kind));
    const appliesTo = (child: KubeObject) =>
      wasAppliedFromAfar(child, this.#owned.ownerKind, ownerKey, this.#managers) &&
      !(isOwnerAbsent && wasRestored(child, this.#managers));
    return this.#deleteAll(candidates, { client, events, why: 'whose owner has gone', appliesTo });
  }

  #candidates(childrenOf: (kind: OwnedKind) => Frozen<KubeObject>[]): Candidate[] {
    return [...this.#owned].flatMap((kind) =>
      childrenOf(kind)
        .filter((child) => ownerOf(child)?.controller && !child.metadata.deletionTimestamp)
        .filter((child) => kind.view.managedFieldsOf(child)?.length !== 0)
        .map((child) => ({ resource: kind.view.resource, child })),
    );
  }

  /** One that cannot be deleted holds up no other. */
  async #deleteAll(
    candidates: readonly Candidate[],
    sentence: Sentence,
    onSpared?: (child: object) => void,
  ): Promise<void> {
    const errors: unknown[] = [];
    for (const candidate of candidates) {
      try {
        if (!(await this.#delete(candidate, sentence))) onSpared?.(candidate.child);
      } catch (error) {
        errors.push(error);
      }
    }
    if (errors.length > 0) throw errors[0];
  }

  /** Resolves with false if the child stays. */
  async #delete(
    { resource, child: cached }: Candidate,
    { client, events, why, appliesTo }: Sentence,
  ): Promise<boolean> {
    for (let left = TRIES - 1; ; left--) {
      const child = await readLive(client, resource, cached.metadata, { managedFields: true });
      if (child?.metadata.uid !== cached.metadata.uid || child.metadata.deletionTimestamp) return true;
      if (!appliesTo(child)) return false;
      const other = otherApplierOf(child, this.#managers);
      if (other) {
        events.warning('NotPruned', `left ${describeChild(resource, child)}, which "${other}" has applied too`);
        return false;
      }
      try {
        const deleted = await deleteChild(client, resource, child, 'Background');
        if (deleted) events.normal('Pruned', `deleted ${describeChild(resource, child)}, ${why}`);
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
