import type { KubeObject } from './object.js';
import type { Resource } from './resource.js';

export interface Write {
  /** An apply is a `patch`, as it is to RBAC. */
  readonly verb: 'create' | 'update' | 'patch' | 'delete';
  readonly resource: Resource;
  readonly namespace?: string;
  /** Absent in a create with `generateName`. */
  readonly name?: string;
  readonly subresource?: string;
}

export type WriteOutcome =
  | {
      readonly type: 'stored';
      readonly name: string;
      readonly resourceVersion: string;
      /** A copy of the reply that is the observer's own. It has its managed fields, unless told otherwise. */
      read(options?: { readonly managedFields?: boolean }): KubeObject;
    }
  /** The object is gone, whether by a delete or by the removal of its last finalizer. */
  | { readonly type: 'deleted'; readonly uid: string | undefined }
  /** The server took it, but its reply is not the object: a write to `scale`, say. */
  | { readonly type: 'accepted' }
  | { readonly type: 'refused'; readonly error: unknown }
  | { readonly type: 'unknown' };

/** Called before each write but a dry run. What it returns is called with the outcome, before the writer hears of it. */
export type WriteObserver = (write: Write) => ((outcome: WriteOutcome) => void) | undefined;

/** Those who observe one client's writes: its own, and those of the clients that it comes from. */
export class Observers {
  readonly #parent: Observers | undefined;
  #own: Set<WriteObserver> | undefined;

  constructor(parent: Observers | undefined) {
    this.#parent = parent;
  }

  /** Returns the undo. */
  add(observer: WriteObserver): () => void {
    const own = (this.#own ??= new Set());
    own.add(observer);
    return () => void own.delete(observer);
  }

  forEach(visit: (observer: WriteObserver) => void): void {
    this.#parent?.forEach(visit);
    this.#own?.forEach((observer) => visit(observer));
  }
}
