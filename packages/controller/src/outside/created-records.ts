// A record is stored twice. The status is believed, since tenants cannot write it. The annotation is what a restore from a
// backup leaves, and gives no more than a token, which is good for one namespace and name alone.
import { createHash, randomBytes } from 'node:crypto';
import type { Frozen, KubeObject } from '@keelson/client';
import { formatKey, resourceName } from '@keelson/client/internal';
import { isStaleVersion } from '../failures.js';
import { isFields, type Fields } from '../merge.js';
import type { ReconciledObject } from '../reconciled-object.js';
import type { StatusEndpoint } from '../status/endpoint.js';

/** An entry of `status.createdOnce`. With neither `id` nor `pending`, nothing has been made. */
export interface CreatedRecord {
  readonly token: string;
  readonly id?: string;
  /** A create may have been sent, and its outcome is unknown. */
  readonly pending?: boolean;
}

const NONCE_LENGTH = 12;
const TOKEN_LENGTH = 32;
const TRIES = 3;

export const annotationOf = (name: string) => `created.keelson.dev/${name}`;
export const recordsOf = (object: object) => (object as { status?: { createdOnce?: Fields } }).status?.createdOnce;

/** What `createOnce` has stored on the object of one pass. */
export class CreatedRecords {
  readonly #owner: ReconciledObject;
  readonly #endpoint: StatusEndpoint;

  constructor(owner: ReconciledObject, endpoint: StatusEndpoint) {
    this.#owner = owner;
    this.#endpoint = endpoint;
  }

  newToken(name: string): string {
    return this.#tokenOf(name, randomBytes(NONCE_LENGTH / 2).toString('hex'));
  }

  /** `claimed` is the id in the annotation, which anyone may have written. */
  async load(name: string): Promise<{ readonly record?: CreatedRecord; readonly claimed?: string }> {
    const whole = await this.#owner.whole();
    const [stored, annotated] = [this.#ifOwn(name, recordsOf(whole)?.[name]), this.#annotated(name, whole)];
    return { record: stored ?? (annotated && { token: annotated.token, pending: true }), claimed: annotated?.id };
  }

  /** Conditional on the version that the pass has seen, so that nothing is created on the word of a stale cache. */
  store(name: string, record: CreatedRecord): Promise<void> {
    return this.#write(() => this.#setStatus(name, record).then(() => this.#annotate(name, record)));
  }

  storeInStatus(name: string, record: CreatedRecord): Promise<void> {
    return this.#write(() => this.#setStatus(name, record));
  }

  /** Whatever else has changed. If the status has, the id is stored and the pass is retried. */
  storeId(name: string, record: CreatedRecord & { readonly id: string }): Promise<void> {
    const owner = this.#owner;
    return this.#write(async () => {
      try {
        await this.#rebasing(() => this.#setStatus(name, record));
      } catch (error) {
        if (!isStaleVersion(error as Error)) throw error;
        const { metadata } = owner.object;
        const status = { createdOnce: { [name]: { ...record, pending: null } } };
        const patch = { metadata: { uid: metadata.uid }, status };
        await owner.client.patch(owner.resource, metadata, patch, { subresource: 'status' });
        throw error;
      }
      await this.#rebasing(() => this.#annotate(name, record));
    });
  }

  /** The annotation goes first. Left alone, it would look like a restore. */
  remove(name: string): Promise<void> {
    return this.#write(async () => {
      const key = annotationOf(name);
      if ((await this.#owner.whole()).metadata.annotations?.[key] !== undefined)
        await this.#owner.patch({ metadata: { annotations: { [key]: null } } });
      await this.#setStatus(name, undefined);
    });
  }

  /** Nothing can be stored on an object that is gone, and its clean-up must not fail for that. */
  async #write(work: () => Promise<void>): Promise<void> {
    if (this.#owner.place !== 'gone') await this.#owner.inTurn(work);
  }

  async #rebasing(write: () => Promise<void>): Promise<void> {
    for (let left = TRIES - 1; ; left--) {
      try {
        return await write();
      } catch (error) {
        if (left === 0) throw error;
        await this.#owner.rebase(error);
      }
    }
  }

  async #setStatus(name: string, record: CreatedRecord | undefined): Promise<void> {
    await this.#owner.loadStatus();
    const { createdOnce: before, ...rest } = this.#owner.status;
    const { [name]: _replaced, ...others } = (before ?? {}) as Fields;
    const createdOnce = { ...others, ...(record && { [name]: record }) };
    const status = Object.keys(createdOnce).length > 0 ? { ...rest, createdOnce } : rest;
    await this.#endpoint.write(this.#owner, status, { strict: true });
  }

  async #annotate(name: string, { token, id }: CreatedRecord): Promise<void> {
    const annotated = this.#annotated(name, await this.#owner.whole());
    if (annotated?.token === token && (id === undefined || annotated.id === id)) return;
    await this.#owner.patch({ metadata: { annotations: { [annotationOf(name)]: JSON.stringify({ token, id }) } } });
  }

  #annotated(name: string, { metadata }: Frozen<KubeObject>): CreatedRecord | undefined {
    try {
      return this.#ifOwn(name, JSON.parse(metadata.annotations?.[annotationOf(name)] ?? 'null'));
    } catch {
      return undefined;
    }
  }

  /** Nothing for a record that was made for another object. */
  #ifOwn(name: string, value: unknown): CreatedRecord | undefined {
    if (!isFields(value)) return undefined;
    const { token, id, pending } = value;
    if (typeof token !== 'string' || token !== this.#tokenOf(name, token.slice(0, NONCE_LENGTH))) return undefined;
    if (typeof id === 'string' && id !== '') return { token, id };
    return pending === true ? { token, pending } : { token };
  }

  /** The digest leaves out the UID, which a restore changes. Tokens are stored outside too, so it must never change. */
  #tokenOf(name: string, nonce: string): string {
    const { resource, object } = this.#owner;
    const subject = JSON.stringify([resourceName(resource), formatKey(object.metadata), name, nonce]);
    return (nonce + createHash('sha256').update(subject).digest('hex')).slice(0, TOKEN_LENGTH);
  }
}
