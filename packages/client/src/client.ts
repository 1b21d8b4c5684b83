import type { KubeConfig } from '@kubernetes/client-node';
import type { WatchEvent } from './collections.js';
import type { KindName } from './discovery.js';
import type { Draft, JsonPatch, KubeObject, MergePatch, ObjectKey } from './object.js';
import type { Write, WriteObserver } from './observers.js';
import type {
  ApplyOptions,
  DeleteOptions,
  ListOptions,
  PatchOptions,
  RequestOptions,
  WatchOptions,
  WriteHeaders,
  WriteOptions,
} from './request-options.js';
import type { CustomObject, Resource } from './resource.js';

export interface DeriveOptions {
  /** Ends the requests in flight, and refuses all later ones. */
  readonly signal?: AbortSignal;
  /** Runs as each write is sent, with no await in between, and throws to keep it back. */
  readonly guard?: (write: Write) => void;
  /** Added to each write. Names are lower-case. A function is asked for each write. */
  readonly writeHeaders?: WriteHeaders | (() => WriteHeaders);
  readonly fieldManager?: string;
}

/** Requests to the API server. Nothing here reads from a cache, and what is returned is the caller's to change. */
export interface Client {
  /** Throws a `NotFoundError` when there is no such object. */
  get<T extends KubeObject>(
    resource: Resource<T>,
    key: ObjectKey,
    options?: RequestOptions & { readonly subresource?: string },
  ): Promise<T>;
  /** Like `get`, but resolves with nothing when there is no such object. */
  find<T extends KubeObject>(resource: Resource<T>, key: ObjectKey, options?: RequestOptions): Promise<T | undefined>;
  /** A consistent list, all pages of it. Its `resourceVersion` is empty if the server gives none. */
  list<T extends KubeObject>(
    resource: Resource<T>,
    options?: ListOptions,
  ): Promise<{ items: T[]; resourceVersion: string }>;
  /**
   * Visits each object as it arrives, awaiting an async visitor, and resolves with the list's version. A slow list may throw
   * `ExpiredError`.
   */
  listEach<T extends KubeObject>(
    resource: Resource<T>,
    visit: (object: T) => unknown,
    options?: ListOptions,
  ): Promise<string>;
  /** One watch request: it ends when the server ends it. An informer is the watch that never ends. */
  watch<T extends KubeObject>(resource: Resource<T>, options?: WatchOptions): AsyncIterable<WatchEvent<T>>;
  /** The same request, at less cost for each event. It awaits an async visitor, and resolves when the watch ends. */
  watchEach<T extends KubeObject>(
    resource: Resource<T>,
    visit: (event: WatchEvent<T>) => unknown,
    options?: WatchOptions,
  ): Promise<void>;

  create<T extends KubeObject>(resource: Resource<T>, object: NoInfer<Draft<T>>, options?: WriteOptions): Promise<T>;
  /** Replaces the whole object, conditional on its `resourceVersion` if it has one. Refuses a transformed object. */
  update<T extends KubeObject>(resource: Resource<T>, object: NoInfer<Draft<T>>, options?: WriteOptions): Promise<T>;
  /** An object is sent as a merge patch, and an array as a JSON Patch. */
  patch<T extends KubeObject>(
    resource: Resource<T>,
    key: ObjectKey,
    patch: NoInfer<MergePatch<T>> | JsonPatch,
    options?: PatchOptions,
  ): Promise<T>;
  /** Server-side apply. */
  apply<T extends KubeObject>(resource: Resource<T>, object: NoInfer<Draft<T>>, options?: ApplyOptions): Promise<T>;
  /**
   * Resolves with false when there was no such object. One that has finalizers stays until they are removed. A `uid` in the
   * key is a precondition: if another object has that name, it throws a `ConflictError`.
   */
  delete(resource: Resource, key: ObjectKey & { readonly uid?: string }, options?: DeleteOptions): Promise<boolean>;

  /** Whether discovery lists this version of the kind. */
  serves(resource: Resource, options?: RequestOptions): Promise<boolean>;
  /** Finds a kind that is known only at run time. Throws a `ResourceNotServedError` if the server does not have it. */
  resolve(
    name: KindName,
    options?: RequestOptions,
  ): Promise<Resource<CustomObject<Record<string, unknown>, Record<string, unknown>>>>;
  /** The namespace of the kubeconfig's context, otherwise of the pod, otherwise `default`. */
  defaultNamespace(options?: { readonly signal?: AbortSignal }): Promise<string>;
  /** The same server and identity, for client-node's exec, logs and port-forward. */
  kubeConfig(): Promise<KubeConfig>;

  /** Sees the writes of this client and of those derived from it. Returns the undo. */
  observeWrites(observer: WriteObserver): () => void;
  /** A client on the same connections, under this one's limits and more. */
  derive(options: DeriveOptions): Client;
  /** A client with connections of its own, which no other traffic can hold up. */
  dedicated(): ClosableClient;
}

export interface ClosableClient extends Client, Disposable {
  /** Ends every request and closes the connections, for the clients derived from it too. */
  close(): void;
}
