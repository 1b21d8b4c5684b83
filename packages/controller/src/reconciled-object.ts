import { isDeepStrictEqual } from 'node:util';
import type { Informer } from '@keelson/cache';
import type { ControllerView } from '@keelson/cache/internal';
import {
  ConflictError,
  NotFoundError,
  type Client,
  type Frozen,
  type KubeObject,
  type Resource,
} from '@keelson/client';
import { formatKey } from '@keelson/client/internal';
import type { Fields } from './merge.js';
import type { PassScope } from './pass-scope.js';
import { readCached, readLive } from './reads.js';

/** The object of a pass is deleted, or as good as deleted, so there is nothing more to do for it. */
export class GoneError extends Error {
  override readonly name = 'GoneError';
}

/** Where the object of a pass is. One that has left the controller's selectors, or is gone, can only be owed a clean-up. */
export type Place = 'cache' | 'unselected' | 'gone';

interface Kind {
  readonly resource: Resource;
  readonly informer: Informer;
  readonly view: Pick<ControllerView, 'labelsFor'>;
  /** Whether the cache may lack the status, as with `metadataOnly` or a `transform`. */
  readonly isPartial: boolean;
}

type Scope = Pick<PassScope, 'client' | 'cutOff'>;

const statusOf = (object: object | undefined): Fields => (object as { status?: Fields } | undefined)?.status ?? {};

/** The object of one pass, as of its latest write. Every write is conditional, so none can land on a namesake. */
export class ReconciledObject {
  readonly resource: Resource;
  readonly place: Place;
  readonly client: Client;
  /** With sharding, what keeps its children in its shard. */
  readonly childLabels: Readonly<Record<string, string>> | undefined;
  object: Frozen<KubeObject>;
  /** The generations that have the spec which this pass saw. There are several only if its own status writes raised it. */
  readonly generations: { readonly first: number | undefined; last: number | undefined };
  /** The versions that this pass wrote, whose events call for no pass. */
  readonly written: string[] = [];
  /** Whether it has moved on to a version that the pass did not start from. */
  overtaken = false;
  readonly #kind: Kind;
  readonly #scope: Scope;
  #status: Fields | undefined;
  #lastTurn: Promise<unknown> = Promise.resolve();

  constructor(kind: Kind, object: Frozen<KubeObject>, place: Place, scope: Scope) {
    this.resource = kind.resource;
    this.place = place;
    this.client = scope.client;
    this.object = object;
    this.childLabels = kind.view.labelsFor(object);
    this.generations = { first: object.metadata.generation, last: object.metadata.generation };
    this.#kind = kind;
    this.#scope = scope;
    this.#status = kind.isPartial && place === 'cache' ? undefined : statusOf(object);
  }

  /** As it is stored. Await `loadStatus` first. */
  get status(): Fields {
    return this.#status!;
  }

  /** Returns a promise only if the cache does not hold the status. */
  loadStatus(): Promise<unknown> | undefined {
    return this.#status ? undefined : this.#readWhole().then((whole) => (this.#status = statusOf(whole)));
  }

  /** With its annotations and status. It asks the server if the cache may lack them. */
  async whole(): Promise<Frozen<KubeObject>> {
    return this.#kind.isPartial && this.place === 'cache' ? this.#readWhole() : this.object;
  }

  /** One write at a time, each from the version that the last one left. */
  inTurn<T>(write: () => Promise<T>): Promise<T> {
    const turn = this.#lastTurn.then(write);
    this.#lastTurn = turn.catch(() => {});
    return turn;
  }

  /** The same object, for writes through another client. They count as this pass's. */
  withScope(scope: Scope): ReconciledObject {
    const { written, generations } = this;
    return Object.assign(new ReconciledObject(this.#kind, this.object, this.place, scope), { written, generations });
  }

  get name(): string {
    return `${this.resource.kind} ${formatKey(this.object.metadata)}`;
  }

  async patch(fields: Fields & { metadata?: Fields }, subresource?: 'status'): Promise<void> {
    const { metadata } = this.object;
    const conditional = Object.assign({}, fields.metadata, { resourceVersion: metadata.resourceVersion });
    const patch = Object.assign({}, fields, { metadata: conditional });
    try {
      const reply = await this.client.patch(this.resource, metadata, patch, { subresource, managedFields: false });
      const { resourceVersion, generation } = reply.metadata;
      const cached = readCached(this.#kind.informer, metadata);
      this.object = cached?.metadata.resourceVersion === resourceVersion ? cached : reply;
      this.#status = statusOf(reply);
      if (resourceVersion !== metadata.resourceVersion) this.written.push(resourceVersion);
      if (this.generations.last === metadata.generation) this.generations.last = generation;
    } catch (error) {
      // The server says the same when the CRD has no status subresource.
      if (error instanceof NotFoundError) await this.latest();
      throw error;
    }
  }

  /** After a conflict, moves on to the server's version, if its status is still the one that the write was based on. */
  async rebase(error: unknown): Promise<void> {
    const latest = error instanceof ConflictError && (await this.latest());
    const whole = latest && this.#kind.isPartial ? await this.#readWhole() : latest;
    if (!latest || !whole || !isDeepStrictEqual(statusOf(whole), this.#status)) throw error;
    this.object = latest;
    this.overtaken = true;
  }

  /** Throws if the cache already knows that the object is gone. */
  checkExists(): Frozen<KubeObject> {
    return this.place === 'cache' ? this.#ifSame(readCached(this.#kind.informer, this.object.metadata)) : this.object;
  }

  /** The object as the server has it now. Throws if it is gone. */
  async latest(): Promise<Frozen<KubeObject>> {
    if (this.place !== 'cache') return this.#readWhole();
    await this.#kind.informer.refresh(this.object.metadata, this.#scope.cutOff);
    return this.checkExists();
  }

  async #readWhole(): Promise<Frozen<KubeObject>> {
    return this.#ifSame(await readLive(this.client, this.resource, this.object.metadata));
  }

  #ifSame(found: Frozen<KubeObject> | undefined): Frozen<KubeObject> {
    if (found?.metadata.uid === this.object.metadata.uid) return found;
    throw new GoneError(`${this.name} is gone`);
  }
}
