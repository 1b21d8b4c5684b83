import { ConflictError, type Client, type Draft, type Frozen, type KubeObject, type Resource } from '@keelson/client';
import { formatKey, nameSelector } from '@keelson/client/internal';
import { completeChild, controllerOf, refersTo, type Child } from './child.js';
import { digest, Settled } from './settled.js';
import type { Source } from './sources.js';
import { GoneError, type Subject } from './subject.js';

/**
 * Makes a child of the reconciled object by server-side apply, named after it unless given a name. Fields that are left
 * out are removed, and drift is corrected. A child that is already as it should be causes no write.
 */
export type Apply = <T extends KubeObject>(
  resource: Resource<T>,
  child: NoInfer<Draft<T>>,
  options?: {
    /** Whether to take over an object of that name that has no controller. @defaultValue true */
    readonly adopt?: boolean;
  },
) => Promise<Frozen<T>>;

/** `apply` found an object of that name which is not the reconciled object's to change. */
export class NotOwnedError extends Error {
  override readonly name = 'NotOwnedError';
}

export interface ApplyRequest {
  readonly subject: Subject;
  readonly client: Client;
  readonly resource: Resource;
  readonly adopt: boolean;
  readonly step: 'reconcile' | 'cleanup';
}

/** No object has this version, and the server ignores it when it creates one. So an apply with it can only create. */
const ABSENT = '1';
const COLLECTOR_FINALIZERS = ['foregroundDeletion', 'orphan'];

/** Applies children for one controller. */
export class Applier {
  /** Holds a digest of which fields were applied, so that the dropping of one is noticed. No value goes into it. */
  readonly #annotation: string;
  readonly #owned: readonly Source[];
  readonly #settled = new Settled();

  constructor(fieldManager: string, owned: readonly Source[]) {
    this.#annotation = `keelson.dev/applied-${digest(fieldManager).slice(0, 8)}`;
    this.#owned = owned;
  }

  async apply(request: ApplyRequest, child: Draft<KubeObject>): Promise<Frozen<KubeObject>> {
    const { subject, client, resource } = request;
    subject.checkExists();
    const desired = completeChild(subject, resource, child, this.#annotation);
    const { name, namespace } = desired.metadata;
    const source = this.#owned.find(
      (owned) =>
        owned.resource.plural === resource.plural &&
        owned.resource.apiVersion === resource.apiVersion &&
        (owned.namespaces?.includes(namespace!) ?? true),
    );
    // A list by name needs no right but the informer's own.
    const fieldSelector = nameSelector(name);
    const read = async () =>
      source
        ? (await client.list(resource, { namespace, fieldSelector })).items[0]
        : client.find(resource, desired.metadata);

    const cached = source && !source.metadataOnly ? source.informer.get(desired.metadata) : undefined;
    const cacheKnows = cached || (source && !source.metadataOnly && !source.selective);
    try {
      return await this.#write(request, desired, cacheKnows ? cached : await read());
    } catch (error) {
      if (!(error instanceof ConflictError)) throw error;
      return this.#write(request, desired, await read());
    }
  }

  /** Making a child or taking one over is conditional on `existing`, so that a stale cache can never steal an object. */
  async #write(request: ApplyRequest, desired: Child, existing: Frozen<KubeObject> | undefined) {
    const { subject, client, resource, step } = request;
    const isOwn = existing && controllerOf(existing)?.uid === subject.object.metadata.uid;
    if (isOwn && this.#settled.has(existing, desired)) return existing;
    // An orphaned child can show in the cache before its owner's deletion does.
    if (!isOwn && step === 'reconcile') checkNotCollected(existing ? await subject.latest() : subject.checkExists());
    if (!isOwn && existing) checkOwner(request, existing);

    const condition = isOwn ? {} : { resourceVersion: existing?.metadata.resourceVersion ?? ABSENT };
    const metadata = { ...desired.metadata, ...condition };
    const reply = await client.apply(resource, { ...desired, metadata }, { force: true });
    this.#settled.learn(reply, desired);
    return reply;
  }
}

/** A child made now would hold up a foreground deletion, and one taken back from an orphaning would die with its owner. */
function checkNotCollected({ kind, metadata }: Frozen<KubeObject>): void {
  if (metadata.deletionTimestamp && metadata.finalizers?.some((name) => COLLECTOR_FINALIZERS.includes(name))) {
    throw new GoneError(`the garbage collector is deleting ${kind} ${formatKey(metadata)}`);
  }
}

/** A child of the owner's deleted namesake may be taken over: the garbage collector has just not got to it yet. */
function checkOwner({ subject, resource, adopt }: ApplyRequest, existing: Frozen<KubeObject>): void {
  const current = controllerOf(existing);
  if (current ? refersTo(current, subject.resource) && current.name === subject.object.metadata.name : adopt) return;
  const whose = current ? `belongs to ${current.kind} "${current.name}"` : 'was made by someone else';
  throw new NotOwnedError(`${resource.kind} ${formatKey(existing.metadata)} already exists, and ${whose}`);
}
