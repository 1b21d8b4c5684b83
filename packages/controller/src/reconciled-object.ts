import type { Informer } from '@keelson/cache';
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

/** The object of one pass, as of its latest write. Every write is conditional, so none can land on a namesake. */
export class ReconciledObject {
  readonly resource: Resource;
  readonly place: Place;
  readonly client: Client;
  object: Frozen<KubeObject>;
  /** The generations that have the spec which this pass saw. There are several only if its own status writes raised it. */
  readonly generations: { readonly first: number | undefined; last: number | undefined };
  /** The versions that this pass wrote, whose events call for no pass. */
  readonly written: string[] = [];
  /** Whether it has moved on to a version that the pass did not start from. */
  overtaken = false;
  readonly #informer: Informer;
  readonly #scope: PassScope;

  constructor(
    kind: { resource: Resource; informer: Informer },
    object: Frozen<KubeObject>,
    place: Place,
    scope: PassScope,
  ) {
    this.resource = kind.resource;
    this.place = place;
    this.client = scope.client;
    this.object = object;
    this.generations = { first: object.metadata.generation, last: object.metadata.generation };
    this.#informer = kind.informer;
    this.#scope = scope;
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
      const cached = readCached(this.#informer, metadata);
      this.object = cached?.metadata.resourceVersion === resourceVersion ? cached : reply;
      if (resourceVersion !== metadata.resourceVersion) this.written.push(resourceVersion);
      if (this.generations.last === metadata.generation) this.generations.last = generation;
    } catch (error) {
      // The server says the same when the CRD has no status subresource.
      if (error instanceof NotFoundError) await this.latest();
      throw error;
    }
  }

  /** After a conflict, moves on to the server's version if `unaffected` says that the write still makes sense there. */
  async rebase(error: unknown, unaffected: (latest: Frozen<KubeObject>) => boolean): Promise<void> {
    const latest = error instanceof ConflictError && (await this.latest());
    if (!latest || !unaffected(latest)) throw error;
    this.object = latest;
    this.overtaken = true;
  }

  /** Throws if the cache already knows that the object is gone. */
  checkExists(): Frozen<KubeObject> {
    return this.place === 'cache' ? this.#ifSame(readCached(this.#informer, this.object.metadata)) : this.object;
  }

  /** The object as the server has it now. Throws if it is gone. */
  async latest(): Promise<Frozen<KubeObject>> {
    if (this.place !== 'cache') return this.#ifSame(await readLive(this.client, this.resource, this.object.metadata));
    await this.#informer.refresh(this.object.metadata, this.#scope.cutOff);
    return this.checkExists();
  }

  #ifSame(found: Frozen<KubeObject> | undefined): Frozen<KubeObject> {
    if (found?.metadata.uid === this.object.metadata.uid) return found;
    throw new GoneError(`${this.name} is gone`);
  }
}
