import type { Access, KubeObject, Resource } from '@keelson/client';
import type { Prerequisite, Scope } from '@keelson/lifecycle';
import type { Verdict } from '@keelson/lifecycle/internal';
import type { Informer, InformerOptions } from './informer.js';

export interface Informers {
  /** `transform` shapes each object before it is cached. It may change its argument, but not the object's identity. */
  informer<T extends KubeObject, Shaped extends KubeObject>(
    resource: Resource<T>,
    options: InformerOptions & { readonly metadataOnly?: false; readonly transform: (object: T) => Shaped },
  ): Informer<Shaped>;
  /** Declares an informer, or joins the one with the same scope. It starts with the cache, or at once if that runs. */
  informer<T extends KubeObject>(
    resource: Resource<T>,
    options?: InformerOptions & { readonly metadataOnly?: false },
  ): Informer<T>;
  informer(resource: Resource, options: InformerOptions): Informer<KubeObject>;
}

/** What the cache needs to know of a term. */
export interface Inheritance {
  /** When the Lease was won, by the cache's clock. Without it, nobody else can have led since the cache started. */
  readonly wonAt?: number;
  /** What the previous leader's `endTerm` returned. */
  readonly hint?: unknown;
}

/** For state that must be built again when a namespace joins an informer which it has read as a whole. */
export interface Staleness {
  /** Aborts when the state is no longer in use. */
  readonly signal: AbortSignal;
  /** `need` is ready when the informer holds the new namespace. */
  onOutdated(need: Prerequisite): void;
}

export interface Cache extends Informers, AsyncDisposable {
  /** Resolves when every `'fail'` informer has synced, and every other has synced or first failed. */
  start(scope?: Scope): Promise<void>;
  /**
   * Starts the leader's informers, and waits in the same way until the others hold every write that earlier leaders
   * committed. Resolves with a verdict if one could not in time: the term should then be given up.
   */
  beginTerm(inheritance: Inheritance, scope?: Scope): Promise<Verdict | undefined>;
  /**
   * Runs code that builds state from the cache, as a hook does. If it reads an informer that has not caught up in this term,
   * or from which a transform or an indexer has left an object out, the read throws and the result rejects.
   */
  readStrictly<T>(build: () => T, staleness?: Staleness): Promise<Awaited<T>>;
  /** Stops the leader's informers. Call it when no more is written; resolves with a hint, as JSON, for the next leader. */
  endTerm(signal?: AbortSignal): Promise<unknown>;
  /** Asks the server, and resolves with the kinds of which some change has yet to reach every handler. It is meant for tests. */
  lagging(signal?: AbortSignal): Promise<Resource[]>;
  stop(): Promise<void>;
  /** The rights that the informers need. */
  access(): Access[];
}
