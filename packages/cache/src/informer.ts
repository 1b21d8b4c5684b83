import type { Frozen, KubeObject, LabelSelector, Namespaces, ObjectKey } from '@keelson/client';
import type { FailurePolicy, Prerequisite } from '@keelson/lifecycle';

/** Which objects an informer holds. */
export interface InformerScope {
  /** Each is watched on its own, so rights in those alone are enough. @defaultValue the cache's, or else all */
  readonly namespaces?: Namespaces;
  readonly labelSelector?: LabelSelector;
  readonly fieldSelector?: string;
}

export interface InformerOptions extends InformerScope {
  /** Holds nothing of an object but its metadata. @defaultValue false */
  readonly metadataOnly?: boolean;
  /** Keeps `metadata.managedFields`. @defaultValue false */
  readonly managedFields?: boolean;
  /** A leader's informer lives for one term. A shard's stores only this replica's shards. @defaultValue 'every-replica' */
  readonly runOn?: 'every-replica' | 'leader' | 'shard';
  /** Adds a waiter, which applies this policy if the informer cannot sync. @defaultValue the cache's */
  readonly onFailure?: FailurePolicy;
  /** Whether `/readyz` fails while it is down. Any one use can ask for that. @defaultValue false */
  readonly critical?: boolean;
  /** Releases this use of the informer when it aborts. The informer stops with its last use. */
  readonly signal?: AbortSignal;
}

export type InformerEvent<T> =
  | { readonly type: 'added' | 'deleted' | 'resync'; readonly object: Frozen<T> }
  | { readonly type: 'updated'; readonly object: Frozen<T>; readonly previous: Frozen<T> };

/** One that returns a promise gets its next event when that has settled. */
export type InformerHandler<T> = (event: InformerEvent<T>) => unknown;

export interface SubscribeOptions<T> {
  /** The handler, and no other, gets every object again at this period. @defaultValue never */
  readonly resyncMs?: number;
  /** Gets each object whose namespace or cluster is no longer watched. It still exists, so the handler gets no `deleted`. */
  onLeft?(object: Frozen<T>): unknown;
}

/** Call it to unsubscribe. */
export interface Subscription {
  (): void;
  /** Whether the handler has seen every object that was there when it subscribed, or when the informer synced. */
  readonly synced: boolean;
  whenSynced(signal?: AbortSignal): Promise<void>;
}

/** Must give the same values whenever it is given the same object. */
export type Indexer<T, Value> = (object: Frozen<T>) => Value | readonly Value[] | undefined;

export interface Index<T, Value> {
  get(value: Value): Frozen<T>[];
  remove(): void;
}

/**
 * A local copy of some objects, kept current by a watch. Reads are synchronous, show this process's own writes, and throw
 * while the informer has not synced. As a prerequisite it is ready once synced and, in a term, caught up.
 */
export interface Informer<T = KubeObject> extends Prerequisite {
  readonly synced: boolean;
  /** `'leader'` if every use of it is the leader's. */
  readonly runOn: 'every-replica' | 'leader';
  /** Throws an `InvalidObjectError` for an object that does not fit the schema. */
  get(key: ObjectKey): Frozen<T> | undefined;
  /** Lists, indexes and handlers give an object as it is stored. This says why it does not fit the schema, if it does not. */
  whyInvalid(object: Frozen<T>): string | undefined;
  list(filter?: { readonly namespace?: string; readonly labelSelector?: LabelSelector }): Frozen<T>[];
  /** Reads the objects of one shard, and throws once its term has ended. Without sharding, that is all of them. */
  forTerm(term: { readonly signal: AbortSignal }): Pick<Informer<T>, 'get' | 'list' | 'whyInvalid'>;
  /** Adds an index, at any time. */
  index<Value extends string | number | boolean>(name: string, indexer: Indexer<T, Value>): Index<T, Value>;
  /** The handler first gets every object as `added`. */
  subscribe(handler: InformerHandler<T>, options?: SubscribeOptions<T>): Subscription;
  /** Asks the server about one object, so that later reads are at least as new as this moment. */
  refresh(key: ObjectKey, signal: AbortSignal): Promise<void>;
  /** Whether the outcome of a write by this process to one of its objects is still unknown. */
  readonly inDoubt: boolean;
  /** Refreshes whatever is in doubt. A controller does so before each pass. */
  resolveDoubts(signal: AbortSignal): Promise<void>;
}
