import type { ControllerView } from '@keelson/cache/internal';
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
import { readCached, readLive } from '../reads.js';
import { TerminalError } from '../result.js';
import { GoneError, type ReconciledObject } from '../reconciled-object.js';
import { judgeAdoption } from './adoption.js';
import { completeChild, controllerOf, digest, withoutOwner, type Child } from './child.js';
import { isListItem, rootOf } from './field-tree.js';
import { isByAnyOf, transferFields, type Entries, type Transfer } from './managed-fields.js';
import { isProvenNoOp } from './no-op.js';
import { emptyBeforehand, findObstacles, isInvalid } from './obstacles.js';
import { Outcomes } from './outcomes.js';

/**
 * Makes a child of the reconciled object by server-side apply, named after it unless given a name. Fields that are left
 * out are removed, and drift is corrected. A child that is already as it should be causes no write.
 */
export type Apply = <T extends KubeObject>(
  resource: Resource<T>,
  child: NoInfer<Draft<T>>,
  options?: {
    /**
     * Whether to take over an object of that name that someone else made, and that has no controller. It is overwritten,
     * and deleted with its new owner. @defaultValue false
     */
    readonly adopt?: boolean;
  },
) => Promise<Frozen<T>>;

export interface ApplyRequest {
  readonly reconciled: ReconciledObject;
  readonly client: Client;
  readonly events: Events;
  readonly resource: Resource;
  readonly adopt: boolean;
  readonly step: 'reconcile' | 'cleanup';
}

/** An entry of `owns`. */
export interface OwnedKind {
  readonly view: ControllerView;
  readonly metadataOnly: boolean;
  /** Whether a selector may keep an object out of the informer. */
  readonly selective: boolean;
}

/** No object has this version, and the server ignores it when it creates one. So an apply with it can only create. */
const ABSENT = '1';
const COLLECTOR_FINALIZERS = ['foregroundDeletion', 'orphan'];
const LIVE_TRIES = 3;
const MAX_CLEARINGS = 3;

/** Applies children for one controller. Every write is conditional, so a stale cache can never make it steal an object. */
export class Applier {
  readonly #manager: string;
  readonly #formerManagers: readonly string[];
  /** Holds a digest of which fields were applied, so that the dropping of one is noticed. No value goes into it. */
  readonly #annotation: string;
  readonly #owned: readonly OwnedKind[];
  /** No-ops that cannot be proven from the cache, as when the server stores `0.5` as `500m`. */
  readonly #noOps = new Outcomes();
  /** Refusals for which no other manager's field is to blame. */
  readonly #unexplained = new Outcomes();

  constructor(fieldManager: string, formerFieldManagers: readonly string[], owned: readonly OwnedKind[]) {
    this.#manager = fieldManager;
    this.#formerManagers = formerFieldManagers;
    this.#annotation = `keelson.dev/applied-${digest(fieldManager).slice(0, 8)}`;
    this.#owned = owned;
  }

  async apply(request: ApplyRequest, child: Draft<KubeObject>): Promise<Frozen<KubeObject>> {
    const { reconciled, client, resource } = request;
    if (reconciled.place === 'gone')
      throw new TerminalError(`${reconciled.name} is gone already, so it can own no child`);
    reconciled.checkExists();
    const desired = completeChild(reconciled, resource, child, this.#annotation);
    const owned = this.#owned.find(
      ({ view }) =>
        view.resource.plural === resource.plural &&
        view.resource.apiVersion === resource.apiVersion &&
        view.watches(desired.metadata.namespace),
    );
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
  async #applyByCache(request: ApplyRequest, desired: Child, { view, selective }: OwnedKind) {
    const cached = readCached(view.informer, desired.metadata);
    try {
      if (!cached) return selective ? undefined : await this.#create(request, desired);
      const entries = view.managedFieldsOf(cached);
      if (!isControlledBy(cached, request.reconciled) || this.#hasFormerFields(entries ?? [])) return undefined;
      if (this.#isNoOp(request.resource, cached, entries ?? [], desired)) return cached;
      return entries && (await this.#send(request, desired, cached));
    } catch (error) {
      if (isStale(error, cached)) return undefined;
      if (!cached || !isInvalid(error) || this.#unexplained.has(cached, desired)) throw error;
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
    const { reconciled, resource, events, adopt } = request;
    const rules = { annotation: this.#annotation, formerFieldManagers: this.#formerManagers, adopt };
    // An orphaned child can show before its owner's deletion does, so the owner is read too.
    const verdict = isControlledBy(existing, reconciled)
      ? 'own'
      : judgeAdoption({ resource: reconciled.resource, object: await reconciled.latest() }, resource, existing, rules);
    const desired = verdict === 'update' ? withoutOwner(given, reconciled) : given;
    const entries = existing.metadata.managedFields ?? [];
    // A restore leaves the reference to the owner's former UID under another manager, and there can be only one controller.
    const namesake = verdict === 'adopt' ? controllerOf(existing) : undefined;
    const paths = namesake && [['f:metadata', 'f:ownerReferences', `k:${JSON.stringify({ uid: namesake.uid })}`]];

    let stored = existing;
    if (paths || this.#hasFormerFields(entries)) {
      stored = await this.#takeFields(request, stored, { managers: this.#formerManagers, paths });
    } else if (this.#isNoOp(resource, stored, entries, desired)) {
      // The cache lacks the entries of an informer that was running before this controller was declared.
      this.#noOps.add(stored, desired);
      return stored;
    }
    const reply = await this.#sendPastObstacles(request, desired, stored);
    if (verdict === 'adopt') events.normal('Adopted', `adopted the existing ${describe(resource, reply)}`);
    return reply;
  }

  /** Sends the child, and clears away what makes the server refuse it although it is valid as given. */
  async #sendPastObstacles(request: ApplyRequest, desired: Child, existing: KubeObject) {
    const removed = new Set<string>();
    for (let stored = existing, round = 1; ; round++) {
      try {
        const reply = await this.#send(request, desired, stored);
        const note = `removed what made ${describe(request.resource, reply)} invalid: ${[...removed].join(', ')}`;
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
    const root = rootOf(stored, desired, this.#manager);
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
    const isProven = isProvenNoOp(resource, this.#manager, reply, reply.metadata.managedFields ?? [], desired);
    // The server's merge can remove a custom kind's emptied list outright, and then only a second apply stores `[]`.
    const hasChanged = existing && reply.metadata.resourceVersion !== resourceVersion;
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
      { manager: this.#manager, apiVersion: resource.apiVersion },
      transfer,
    );
    this.#noOps.forget(stored);
    return client.patch(resource, stored.metadata, { metadata: { managedFields, resourceVersion } });
  }

  #hasFormerFields(entries: Entries): boolean {
    return entries.some((entry) => isByAnyOf(entry, this.#formerManagers));
  }

  #isNoOp(resource: Resource, stored: Frozen<KubeObject>, entries: Entries, desired: Child): boolean {
    return isProvenNoOp(resource, this.#manager, stored, entries, desired) || this.#noOps.has(stored, desired);
  }
}

const describe = ({ kind }: Resource, { metadata }: KubeObject) => `${kind} ${formatKey(metadata)}`;

const isControlledBy = (child: Frozen<KubeObject>, { object }: ReconciledObject) =>
  controllerOf(child)?.uid === object.metadata.uid;

/** Whether the write failed because `existing` is not what the server has. A namesake's UID is refused as immutable. */
function isStale(error: unknown, existing: Frozen<KubeObject> | undefined): boolean {
  if (error instanceof ConflictError) return true;
  if (!existing || !(error instanceof ApiError)) return false;
  return (
    error instanceof NotFoundError || Boolean(error.details?.causes?.some(({ field }) => field === 'metadata.uid'))
  );
}
