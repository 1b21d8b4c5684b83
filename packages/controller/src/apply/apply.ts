import {
  ApiError,
  ConflictError,
  NotFoundError,
  type Client,
  type Draft,
  type Frozen,
  type KubeObject,
  type Resource,
} from '@keelson/client';
import { formatKey } from '@keelson/client/internal';
import { isBuiltIn } from '../built-in.js';
import type { Events } from '../events/recorder.js';
import type { OwnedKind, OwnedKinds } from '../owned-kinds.js';
import { isStillWhatPassSaw } from '../prune.js';
import { readCached, readLive } from '../reads.js';
import { TerminalError } from '../result.js';
import { GoneError, type ReconciledObject } from '../reconciled-object.js';
import { judgeAdoption, judgeDistant } from './adoption.js';
import { completeChild, describeChild, suffixOf, withoutOwner, type Child } from './child.js';
import { deleteChild, isOnlyChangeRefused, otherApplierOf, wasAppliedFor } from './deletion.js';
import { isDistant, proofOf } from './distant.js';
import type { Fights } from './fights.js';
import { isListItem, rootOf } from './field-tree.js';
import { withoutTaken, withStoredValues } from './keep.js';
import {
  fieldsOf,
  isApplyBy,
  isByAnyOf,
  transferFields,
  type Entries,
  type FieldManagers,
  type Transfer,
} from './managed-fields.js';
import { isProvenNoOp } from './no-op.js';
import { emptyBeforehand, findObstacles, isInvalid } from './obstacles.js';
import type { ApplyOptions } from './options.js';
import { Outcomes } from './outcomes.js';
import { controllerOf, isOwnedBy, OWNER_ANNOTATION, ownerOf } from './ownership.js';

export interface ApplyRequest {
  readonly reconciled: ReconciledObject;
  readonly client: Client;
  readonly events: Events;
  readonly resource: Resource;
  readonly options: ApplyOptions;
  readonly step: 'reconcile' | 'cleanup';
}

/** No object has this version, and the server ignores it when it creates one. So an apply with it can only create. */
const ABSENT = '1';
const COLLECTOR_FINALIZERS = ['foregroundDeletion', 'orphan'];
const LIVE_TRIES = 3;
const MAX_CLEARINGS = 3;

/** Applies children for one controller. Every write is conditional, so a stale cache can never make it steal an object. */
export class Applier {
  readonly #managers: FieldManagers;
  /** Holds a digest of which fields were applied, so that the dropping of one is noticed. No value goes into it. */
  readonly #annotation: string;
  readonly #owned: OwnedKinds;
  readonly #fights: Fights;
  /** No-ops that cannot be proven from the cache, as when the server stores `0.5` as `500m`. */
  readonly #noOps = new Outcomes();
  /** Refusals for which no other manager's field is to blame. */
  readonly #unexplained = new Outcomes();

  constructor(managers: FieldManagers, owned: OwnedKinds, fights: Fights) {
    this.#managers = managers;
    this.#annotation = `keelson.dev/applied-${suffixOf(managers.own)}`;
    this.#owned = owned;
    this.#fights = fights;
  }

  async apply(request: ApplyRequest, child: Draft<KubeObject>): Promise<Frozen<KubeObject>> {
    const { reconciled, client, resource } = request;
    if (reconciled.place === 'gone')
      throw new TerminalError(`${reconciled.name} is gone already, so it can own no child`);
    reconciled.checkExists();
    const kinds = this.#owned.matching(resource);
    const placement = { retain: request.options.retain, anyNamespace: kinds.some((kind) => kind.anyNamespace) };
    const desired = completeChild(reconciled, resource, child, this.#annotation, placement);
    const distant = isDistant(reconciled, desired);
    const owned = kinds.find(
      ({ view, anyNamespace }) => (anyNamespace || !distant) && view.watches(desired.metadata.namespace),
    );
    if (distant && !owned) {
      const name = `${resource.kind} ${formatKey(desired.metadata)}`;
      throw new TypeError(`${name} is outside the namespaces of its entry in owns, so nothing would ever delete it`);
    }
    const applied = owned && !owned.metadataOnly && (await this.#applyByCache(request, desired, owned));
    if (applied) return applied;

    for (let left = LIVE_TRIES - 1; ; left--) {
      const existing = await (owned
        ? readLive(client, resource, desired.metadata, { managedFields: true })
        : client.find(resource, desired.metadata));
      try {
        return await (existing ? this.#update(request, desired, existing) : this.#create(request, desired));
      } catch (error) {
        if (left === 0 || !isStale(error, existing)) throw error;
      }
    }
  }

  /** The everyday cases, which need no read. Resolves with nothing where it takes the live object to decide. */
  async #applyByCache(request: ApplyRequest, given: Child, { view, selective }: OwnedKind) {
    const { once, recreate, keep } = request.options;
    const cached = readCached(view.informer, given.metadata);
    const desired = cached && keep ? withStoredValues(given, cached, keep) : given;
    try {
      if (!cached) return selective ? undefined : await this.#create(request, desired);
      const entries = view.managedFieldsOf(cached);
      if (!isOwnedAsAsked(cached, request)) return undefined;
      if (isDistant(request.reconciled, cached) && !proofOf(entries, this.#managers)) return undefined;
      if (once || (recreate && cached.metadata.deletionTimestamp)) return cached;
      if (this.#hasFormerFields(entries ?? [])) return undefined;
      if (this.#isNoOp(request, cached, entries ?? [], desired)) return cached;
      if (this.#fights.isSuspect(cached)) return undefined;
      return entries && (await this.#send(request, desired, cached));
    } catch (error) {
      if (isStale(error, cached)) return undefined;
      if (!cached || !isInvalid(error) || (!recreate && this.#unexplained.has(cached, desired))) throw error;
      return undefined;
    }
  }

  async #create(request: ApplyRequest, desired: Child): Promise<KubeObject> {
    const { deletionTimestamp, finalizers } = request.reconciled.checkExists().metadata;
    // A child made now would hold up a foreground deletion.
    if (
      request.step === 'reconcile' &&
      deletionTimestamp &&
      finalizers?.some((f) => COLLECTOR_FINALIZERS.includes(f))
    ) {
      throw new GoneError(`the garbage collector is deleting ${request.reconciled.name}`);
    }
    return this.#send(request, desired, undefined);
  }

  async #update(request: ApplyRequest, given: Child, existing: KubeObject): Promise<KubeObject> {
    const { reconciled, resource, events, options } = request;
    const { once, retain, recreate, keep = [] } = options;
    const verdict = await this.#judge(request, existing);
    if (verdict === 'own' && recreate && existing.metadata.deletionTimestamp) return existing;
    if (once && (verdict === 'update' || (verdict === 'own' && isOwnedAsAsked(existing, request)))) return existing;
    const desired = withStoredValues(verdict === 'update' ? withoutOwner(given, reconciled) : given, existing, keep);
    // A reference that must go may be another manager's, as after a restore, and an apply would then leave it.
    const obsolete = verdict === 'adopt' || retain ? controllerOf(existing) : undefined;
    const reply = once
      ? await this.#changeOwnership(request, desired, existing)
      : await this.#change(request, desired, existing, obsolete && [pathOfReference(obsolete.uid)]).catch(
          (refusal: unknown) => {
            if (!recreate || verdict !== 'own' || isStale(refusal, existing)) throw refusal;
            return this.#recreate(request, desired, existing, refusal);
          },
        );
    if (verdict === 'adopt') events.normal('Adopted', `adopted the existing ${describeChild(resource, reply)}`);
    return reply;
  }

  async #judge({ reconciled, resource, options: { adopt = false } }: ApplyRequest, existing: KubeObject) {
    const managers = this.#managers;
    if (isDistant(reconciled, existing)) return judgeDistant(reconciled, resource, existing, { managers, adopt });
    if (isOwnedBy(existing, reconciled)) return 'own';
    // An orphaned child can show before its owner's deletion does, so the owner is read too.
    const owner = { resource: reconciled.resource, object: await reconciled.latest() };
    return judgeAdoption(owner, resource, existing, {
      annotation: this.#annotation,
      formerFieldManagers: managers.former,
      adopt,
    });
  }

  /** `paths` are taken from whoever has them, so that the apply removes them. */
  async #change(
    request: ApplyRequest,
    desired: Child,
    existing: KubeObject,
    paths: Transfer['paths'],
  ): Promise<KubeObject> {
    const entries = existing.metadata.managedFields ?? [];
    if (paths || this.#hasFormerFields(entries)) {
      const stored = await this.#takeFields(request, existing, { managers: this.#managers.former, paths });
      return this.#sendPastObstacles(request, desired, stored);
    }
    if (!this.#isNoOp(request, existing, entries, desired)) return this.#sendPastObstacles(request, desired, existing);
    // The cache lacks the entries of an informer that was running before this controller was declared.
    this.#noOps.add(existing, desired);
    return existing;
  }

  /** For `once`. It is a patch, since an apply would remove or overwrite what the first one made. */
  async #changeOwnership(
    request: ApplyRequest,
    { metadata: desired }: Child,
    existing: KubeObject,
  ): Promise<KubeObject> {
    const { uid } = request.reconciled.object.metadata;
    const { ownerReferences: before = [], resourceVersion, annotations: stored } = existing.metadata;
    const ours = desired.ownerReferences?.filter((reference) => reference.uid === uid) ?? [];
    const ownerReferences = [...before.filter((reference) => !reference.controller && reference.uid !== uid), ...ours];
    const annotations = {
      [OWNER_ANNOTATION]: desired.annotations[OWNER_ANNOTATION] ?? null,
      [this.#annotation]: stored?.[this.#annotation] ?? desired.annotations[this.#annotation]!,
    };
    const patched = await request.client.patch(request.resource, existing.metadata, {
      metadata: { ownerReferences, annotations, labels: request.reconciled.childLabels, resourceVersion },
    });
    // Then it counts as applied, for `prune`.
    const paths = [ours.length > 0 ? pathOfReference(uid) : ['f:metadata', 'f:annotations', `f:${OWNER_ANNOTATION}`]];
    return this.#takeFields(request, patched, { paths });
  }

  /** Resolves with the new child, or with the old one while that is still being deleted. */
  async #recreate(request: ApplyRequest, desired: Child, existing: KubeObject, refusal: unknown): Promise<KubeObject> {
    const { reconciled, client, resource, events } = request;
    const name = describeChild(resource, existing);
    if (!(await isOnlyChangeRefused(client, resource, desired, refusal))) throw refusal;
    const other = otherApplierOf(existing, this.#managers);
    if (other || !wasAppliedFor(existing, reconciled, this.#managers)) {
      events.warning(
        'NotRecreated',
        `left ${name}, which ${other ? `"${other}" has applied too` : 'this controller did not apply'}`,
      );
      throw refusal;
    }
    if (!(await isStillWhatPassSaw(reconciled))) throw refusal;
    // Its pods go on serving, and the new one adopts them.
    const policy = resource.group === 'apps' && resource.kind === 'StatefulSet' ? 'Orphan' : 'Background';
    if (await deleteChild(client, resource, existing, policy))
      events.normal('Recreating', `deleted ${name}, which cannot be changed in place`);
    const left = await readLive(client, resource, existing.metadata);
    return left?.metadata.uid === existing.metadata.uid ? left : this.#create(request, desired);
  }

  /** Sends the child, and clears away what makes the server refuse it although it is valid as given. */
  async #sendPastObstacles(request: ApplyRequest, desired: Child, existing: KubeObject) {
    const removed = new Set<string>();
    for (let stored = existing, round = 1; ; round++) {
      try {
        const reply = await this.#send(request, desired, stored);
        const note = `removed what made ${describeChild(request.resource, reply)} invalid: ${[...removed].join(', ')}`;
        if (removed.size > 0) request.events.warning('FieldsRemoved', note);
        return reply;
      } catch (refusal) {
        const isHopeless = round > MAX_CLEARINGS || this.#unexplained.has(stored, desired);
        if (isHopeless || !isInvalid(refusal) || isStale(refusal, stored)) throw refusal;
        stored = await this.#clearObstacles(request, desired, stored, refusal, removed);
      }
    }
  }

  async #clearObstacles(
    request: ApplyRequest,
    desired: Child,
    stored: KubeObject,
    refusal: unknown,
    removed: Set<string>,
  ) {
    const root = rootOf(stored, desired, this.#managers.own);
    const emptying = emptyBeforehand(root, refusal);
    if (emptying.length > 0) {
      const precondition = {
        op: 'replace' as const,
        path: '/metadata/resourceVersion',
        value: stored.metadata.resourceVersion,
      };
      return request.client.patch(request.resource, stored.metadata, [precondition, ...emptying]);
    }
    const obstacles = await findObstacles(request, root, refusal);
    if (obstacles.length === 0) {
      this.#unexplained.add(stored, desired);
      throw refusal;
    }
    for (const field of obstacles) removed.add(isListItem(field) ? `an item of ${field.name}` : field.name);
    return this.#takeFields(request, stored, { paths: obstacles.map((field) => field.pathInManagedFields) });
  }

  async #send(
    request: ApplyRequest,
    desired: Child,
    existing: Frozen<KubeObject> | undefined,
    isRepeat = false,
  ): Promise<KubeObject> {
    const { client, resource } = request;
    // With a version alone, an apply would make a deleted child again.
    const { uid, resourceVersion = ABSENT } = existing?.metadata ?? {};
    const metadata = { ...desired.metadata, uid, resourceVersion };
    const reply = await client.apply(resource, { ...desired, metadata }, { force: true });
    const isProven = isProvenNoOp(resource, this.#managers.own, reply, reply.metadata.managedFields ?? [], desired);
    // The server's merge can remove a custom kind's emptied list outright, and then only a second apply stores `[]`.
    const hasChanged = existing && reply.metadata.resourceVersion !== resourceVersion;
    if (hasChanged && !isRepeat) {
      const names = { key: formatKey(request.reconciled.object.metadata), object: describeChild(resource, reply) };
      this.#fights.record({ names, desired, before: existing, after: reply });
    }
    if (!isProven && hasChanged && !isRepeat && !isBuiltIn(resource)) return this.#send(request, desired, reply, true);
    if (isProven) this.#noOps.forget(reply);
    else this.#noOps.add(reply, desired);
    return reply;
  }

  /** Changes no value. The apply that follows removes those of the fields that the child leaves out. */
  #takeFields({ client, resource }: ApplyRequest, stored: KubeObject, transfer: Transfer): Promise<KubeObject> {
    const { managedFields: entries = [], resourceVersion } = stored.metadata;
    const managedFields = transferFields(
      entries,
      { manager: this.#managers.own, apiVersion: resource.apiVersion },
      transfer,
    );
    this.#noOps.forget(stored);
    return client.patch(resource, stored.metadata, { metadata: { managedFields, resourceVersion } });
  }

  #hasFormerFields(entries: Entries): boolean {
    return entries.some((entry) => isByAnyOf(entry, this.#managers.former));
  }

  #isNoOp(
    { resource, options: { keep } }: ApplyRequest,
    stored: Frozen<KubeObject>,
    entries: Entries,
    desired: Child,
  ): boolean {
    const { own } = this.#managers;
    const wanted = keep
      ? withoutTaken(desired, fieldsOf(entries.find((entry) => isApplyBy(entry, own))), keep)
      : desired;
    return isProvenNoOp(resource, own, stored, entries, wanted) || this.#noOps.has(stored, desired);
  }
}

const pathOfReference = (uid: string) => ['f:metadata', 'f:ownerReferences', `k:${JSON.stringify({ uid })}`];

/** Whether it is this owner's and in its shard, and is controlled exactly if it is not to be retained. */
const isOwnedAsAsked = (child: Frozen<KubeObject>, { reconciled, options }: ApplyRequest) =>
  isOwnedBy(child, reconciled) &&
  !(isDistant(reconciled, child) ? ownerOf(child)?.controller : controllerOf(child)) === Boolean(options.retain) &&
  Object.entries(reconciled.childLabels ?? {}).every(([name, value]) => child.metadata.labels?.[name] === value);

/** Whether the write failed because `existing` is not what the server has. A namesake's UID is refused as immutable. */
function isStale(error: unknown, existing: Frozen<KubeObject> | undefined): boolean {
  if (error instanceof ConflictError) return true;
  if (!existing || !(error instanceof ApiError)) return false;
  return (
    error instanceof NotFoundError || Boolean(error.details?.causes?.some(({ field }) => field === 'metadata.uid'))
  );
}
