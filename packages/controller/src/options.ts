import type { Informer } from '@keelson/cache';
import type { InformerScope } from '@keelson/cache/internal';
import type { Frozen, KubeObject, ObjectKey, Resource } from '@keelson/client';
import type { FailurePolicy, Prerequisite } from '@keelson/lifecycle';
import type { Events } from './events/recorder.js';
import type { CreationTools } from './outside/creation-tools.js';
import type { ChildTools } from './pass-children.js';
import type { BaseContext } from './pass-scope.js';
import type { Reason } from './reasons.js';
import type { Read } from './references.js';
import type { Requeue } from './result.js';
import type { StatusWriter } from './status/writer.js';

/** Whether an object that was added or updated is worth a pass. A controller ignores an object that it never lets through. */
export type Predicate<T> = (object: Frozen<T>, previous: Frozen<T> | undefined) => boolean;

export interface SourceOptions<T> extends InformerScope {
  readonly filter?: Predicate<T>;
}

/** A kind whose objects name the reconciled one as their controller. */
export interface Owned extends SourceOptions<KubeObject> {
  readonly resource: Resource;
  readonly metadataOnly?: boolean;
  /** The controller works without this kind, and `serves` says whether it is there. @defaultValue false */
  readonly optional?: boolean;
  /** Its children may be in other namespaces, or cluster-scoped. The runtime's finalizer deletes those. @defaultValue false */
  readonly anyNamespace?: boolean;
}

/** A kind that a pass can `read`. */
export interface Readable extends Pick<Owned, 'resource' | 'namespaces' | 'optional'> {
  /** Whether `read` may hold its objects. It brings the right to patch them. @defaultValue false */
  readonly hold?: boolean;
}

/** Another kind whose changes matter. Make one with `watching`, which types its functions. */
export interface Watched extends Omit<Owned, 'resource' | 'anyNamespace'> {
  readonly resource: Resource | Informer;
  map(object: Frozen<KubeObject>): ObjectKey | readonly ObjectKey[] | undefined;
}

export interface ReconcileContext<T> extends BaseContext, ChildTools, CreationTools {
  readonly read: Read;
  /** Why this pass runs: the first ten. They are for logs, as a pass must do the same whatever they are. */
  readonly reasons: readonly Reason[];
  readonly status: StatusWriter<T>;
  readonly events: Events;
  /** Whether the server has a kind of `owns`, `watches` or `reads`. Every object is reconciled again when that changes. */
  readonly serves: (resource: Resource) => boolean;
}

type Outcome = Requeue | void | Promise<Requeue | undefined | void>;

/**
 * `T` is the type of the cached objects, and `Stored` that of the kind, from which `transform` makes them. `Extra` is what the
 * controller's group adds to each context, such as the `term`.
 */
export interface ControllerOptions<T, Extra = object, Stored = T> extends SourceOptions<T> {
  /** @defaultValue the resource's plural */
  readonly name?: string;
  /** Never runs twice at once for one object. A throw is retried with back-off. */
  reconcile(object: Frozen<T>, context: ReconcileContext<Stored> & Extra): Outcome;
  /**
   * Added before an object's first reconcile. Once the object is being deleted, `cleanup` runs in place of `reconcile`,
   * and the finalizer is removed when it returns nothing.
   */
  readonly finalizer?: {
    /** Qualified, such as `example.com/cleanup`. */
    readonly name: string;
    cleanup(object: Frozen<T>, context: ReconcileContext<Stored> & Extra): Outcome;
  };
  /** Hears of an object that is gone, and is retried like a reconcile. It misses deletions while the controller is down. */
  onDeleted?(object: Frozen<T>, context: BaseContext & Extra): void | Promise<void>;
  readonly owns?: readonly (Resource | Owned)[];
  readonly watches?: readonly Watched[];
  /** The kinds that a pass can `read`. */
  readonly reads?: readonly (Resource | Readable)[];
  /** Keeps `status.observedGeneration` and the conditions `Ready`, `Reconciling` and `Stalled`. @defaultValue false */
  readonly standardStatus?: boolean;
  /** Whether an object is this controller's at all. One that stops matching keeps the finalizer until it is deleted. */
  select?(object: Frozen<T>): boolean;
  /** Cleans up and lets go at once an object that stops matching `select` or the selectors. @defaultValue false */
  readonly release?: boolean;
  /** Whether to skip both `reconcile` and `cleanup`. The finalizer stays. */
  paused?(object: Frozen<T>): boolean;
  /** The first delay after a failed pass, which doubles up to the second. @defaultValue 5 ms and 1,000 s */
  readonly backoff?: { readonly initialMs?: number; readonly maxMs?: number };
  /** Objects with the same value, such as an account, wait out each other's `RetryAfterError`. */
  throttleBy?(object: Frozen<T>): string | undefined;
  /** Caches nothing of its objects but their metadata. @defaultValue false */
  readonly metadataOnly?: boolean;
  /** Shapes each of its objects before it is cached, as on an informer. */
  transform?(object: Stored): T;
  /**
   * Field managers whose fields on a child become this controller's, such as that of an operator which it replaces. A child
   * that one of them made counts as made by this controller.
   */
  readonly formerFieldManagers?: readonly string[];
  /** Informers that it reads without watching them, or runnables that must be ready first. */
  readonly needs?: readonly Prerequisite[];
  /** Awaited before the first reconcile, each time the controller starts. Its error follows `onFailure`. */
  preflight?(context: BaseContext & Extra): unknown;
  /** @defaultValue 1 */
  readonly concurrency?: number;
  /** Reconciles every object at this period, each at its own point in it. @defaultValue never */
  readonly resyncMs?: number;
  /** Aborts a pass's signal, and gives its place to another object. @defaultValue 300_000 */
  readonly timeoutMs?: number;
  /** @defaultValue the group's and the cache's */
  readonly onFailure?: FailurePolicy;
}

/** `watches: [watching(Secret, (secret) => keysOfThoseThatUse(secret))]`. On an update, both versions are mapped. */
export function watching<T extends KubeObject>(
  resource: Resource<T>,
  map: (object: Frozen<T>) => ObjectKey | readonly ObjectKey[] | undefined,
  options?: SourceOptions<T> & Pick<Owned, 'metadataOnly' | 'optional'>,
): Watched;
/** The same for an informer that has been declared, such as one of another cluster. */
export function watching<T extends KubeObject>(
  informer: Informer<T>,
  map: (object: Frozen<T>) => ObjectKey | readonly ObjectKey[] | undefined,
  options?: Pick<SourceOptions<T>, 'filter'>,
): Watched;
export function watching(resource: Watched['resource'], map: Watched['map'], options: object = {}): Watched {
  return { ...options, resource, map };
}

/** Lets through new objects and changes to the spec, but not those to status, labels or annotations. */
export function generationChanged(object: Frozen<KubeObject>, previous: Frozen<KubeObject> | undefined): boolean {
  const { generation } = object.metadata;
  return generation === undefined || generation !== previous?.metadata.generation;
}
