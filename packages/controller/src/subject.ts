import type { Informer } from '@keelson/cache';
import { ConflictError, NotFoundError, type Frozen, type KubeObject, type Resource } from '@keelson/client';
import { formatKey } from '@keelson/client/internal';
import type { Fields } from './merge.js';
import type { PassScope } from './pass-context.js';

/** The object of a pass is deleted, or as good as deleted, so there is nothing more to do for it. */
export class GoneError extends Error {
  override readonly name = 'GoneError';
}

/** The object of one pass, as of its latest write. Every write is conditional, so none can land on a namesake. */
export class Subject {
  readonly resource: Resource;
  object: Frozen<KubeObject>;
  /** The versions that this pass wrote, whose events are only echoes. */
  readonly written: string[] = [];
  /** Whether it has moved on to a version that the pass did not start from. */
  overtaken = false;
  readonly #informer: Informer;
  readonly #scope: PassScope;

  constructor(resource: Resource, object: Frozen<KubeObject>, informer: Informer, scope: PassScope) {
    this.resource = resource;
    this.object = object;
    this.#informer = informer;
    this.#scope = scope;
  }

  async patch(fields: Fields & { metadata?: Fields }, subresource?: 'status'): Promise<void> {
    const { metadata } = this.object;
    const conditional = Object.assign({}, fields.metadata, { resourceVersion: metadata.resourceVersion });
    const patch = Object.assign({}, fields, { metadata: conditional });
    try {
      const reply = await this.#scope.client.patch(this.resource, metadata, patch, {
        subresource,
        managedFields: false,
      });
      const { resourceVersion } = reply.metadata;
      const cached = this.#informer.get(metadata);
      this.object = cached?.metadata.resourceVersion === resourceVersion ? cached : reply;
      if (resourceVersion !== metadata.resourceVersion) this.written.push(resourceVersion);
    } catch (error) {
      if (!(error instanceof NotFoundError)) throw error;
      // The server says the same when the CRD has no status subresource.
      await this.latest();
      throw new Error(`${this.resource.kind} has no ${subresource} subresource: turn it on in its CRD`, {
        cause: error,
      });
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
    const { metadata } = this.object;
    const latest = this.#informer.get(metadata);
    if (latest?.metadata.uid === metadata.uid) return latest;
    throw new GoneError(`${this.resource.kind} ${formatKey(metadata)} is gone`);
  }

  /** The object as the server has it now. Throws if it is gone. */
  async latest(): Promise<Frozen<KubeObject>> {
    await this.#informer.refresh(this.object.metadata, this.#scope.cutOff.signal);
    return this.checkExists();
  }
}
