import { createHash } from 'node:crypto';
import type { Informer } from '@keelson/cache';
import type { Client, Draft, Frozen, KubeObject, OwnerReference, Resource } from '@keelson/client';
import { formatKey } from '@keelson/client/internal';
import { isFields } from './merge.js';
import type { Subject } from './subject.js';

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

const digest = (text: string) => createHash('sha256').update(text).digest('hex').slice(0, 16);

/** Applies children for one controller. `informers` are those of the kinds that it owns. */
export class Applier {
  /** Holds a digest of which fields were applied, so that the dropping of one is noticed. No value goes into it. */
  readonly #annotation: string;
  readonly #informerFor: (resource: Resource, namespace: string | undefined) => Informer | undefined;
  /** For children that the server stores in other words than they were sent in: what each version was the answer to. */
  readonly #answers = new WeakMap<object, string>();

  constructor(fieldManager: string, informerFor: (resource: Resource, namespace?: string) => Informer | undefined) {
    this.#annotation = `keelson.dev/applied-${digest(fieldManager).slice(0, 8)}`;
    this.#informerFor = informerFor;
  }

  async apply(subject: Subject, client: Client, resource: Resource, child: Draft<KubeObject>, adopt = true) {
    subject.checkExists();
    const desired = this.#complete(subject, resource, child);
    const { metadata } = desired;
    const informer = this.#informerFor(resource, metadata.namespace);
    const existing = informer ? informer.get(metadata) : await client.find(resource, metadata);
    if (existing) {
      checkOwner(resource, existing, metadata.ownerReferences.at(-1)!, adopt);
      if (contains(existing, desired) || this.#answers.get(existing) === digest(JSON.stringify(desired)))
        return existing;
    }
    const reply = await client.apply(resource, desired, { force: true });
    const cached = informer?.get(metadata);
    if (cached?.metadata.resourceVersion === reply.metadata.resourceVersion && !contains(cached, desired)) {
      this.#answers.set(cached, digest(JSON.stringify(desired)));
    }
    return reply;
  }

  #complete({ resource: ownerKind, object: owner }: Subject, resource: Resource, child: Draft<KubeObject>) {
    const { name = owner.metadata.name, namespace = owner.metadata.namespace } = child.metadata ?? {};
    if (owner.metadata.namespace && (resource.scope === 'Cluster' || namespace !== owner.metadata.namespace)) {
      throw new TypeError(
        `${ownerKind.kind} ${formatKey(owner.metadata)} cannot own ${resource.kind} "${name}", which is outside its namespace: use client.apply and a finalizer`,
      );
    }
    const reference = {
      apiVersion: ownerKind.apiVersion,
      kind: ownerKind.kind,
      name: owner.metadata.name,
      uid: owner.metadata.uid,
      controller: true,
      blockOwnerDeletion: true,
    };
    const others = (child.metadata?.ownerReferences ?? []).filter(({ uid }) => uid !== reference.uid);
    const metadata = {
      ...child.metadata,
      name,
      namespace: resource.scope === 'Cluster' ? undefined : namespace,
      ownerReferences: [...others, reference] as OwnerReference[],
    };
    const annotations = { ...metadata.annotations, [this.#annotation]: digest(shapeOf({ ...child, metadata })) };
    return { ...child, metadata: { ...metadata, annotations } };
  }
}

/** A child of the owner's deleted namesake may be taken over: the garbage collector has just not got to it yet. */
function checkOwner(resource: Resource, existing: Frozen<KubeObject>, owner: OwnerReference, adopt: boolean): void {
  const current = existing.metadata.ownerReferences?.find(({ controller }) => controller);
  if (current ? current.kind === owner.kind && current.name === owner.name : adopt) return;
  const whose = current ? `belongs to ${current.kind} "${current.name}"` : 'was made by someone else';
  throw new NotOwnedError(`${resource.kind} ${formatKey(existing.metadata)} already exists, and ${whose}`);
}

/** Whether every value in `desired` is in `actual`. The server leaves out empty maps and lists. */
function contains(actual: unknown, desired: unknown): boolean {
  if (Array.isArray(desired)) {
    const items = (actual ?? []) as unknown[];
    return items.length === desired.length && desired.every((item, index) => contains(items[index], item));
  }
  if (!isFields(desired)) return desired === undefined || (actual ?? null) === desired;
  if ('toJSON' in desired) return JSON.stringify(actual) === JSON.stringify(desired);
  const fields = isFields(actual) ? actual : {};
  return Object.entries(desired).every(([name, value]) => contains(fields[name], value));
}

function shapeOf(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(shapeOf).join()}]`;
  if (!isFields(value)) return '';
  const names = Object.keys(value).filter((name) => value[name] !== undefined);
  return `{${names
    .sort()
    .map((name) => JSON.stringify(name) + shapeOf(value[name]))
    .join()}}`;
}
