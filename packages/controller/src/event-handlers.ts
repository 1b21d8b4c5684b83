import { CacheBehindError, type InformerEvent } from '@keelson/cache';
import type { ControllerView } from '@keelson/cache/internal';
import type { Frozen, KubeObject, ObjectKey } from '@keelson/client';
import { formatKey, parseKey, scopedKey } from '@keelson/client/internal';
import { distantOwnerOf } from './apply/distant.js';
import { beginsDeletion } from './filter.js';
import type { Change } from './hot-loops.js';
import { findCached, isOurs, needsCleanup, type LoopState } from './loop-state.js';
import { hasFinalizer } from './pass.js';
import { readCached } from './reads.js';
import type { Cause, Reason } from './reasons.js';
import { Resyncs } from './resyncs.js';
import type { Source } from './sources.js';
import type { Workers } from './workers.js';

/** Events that cannot be mapped come in bursts, and each would otherwise queue every key. */
const WAKE_ALL_DELAY_MS = 250;

/** Turns the events of a controller's informers, its resyncs and its triggers into queued keys. */
export class EventHandlers {
  readonly #state: LoopState;
  readonly #workers: Pick<Workers, 'add'>;
  readonly #resyncs: Resyncs | undefined;
  readonly #unsubscribes: (() => void)[] = [];
  #cancelWakeAll: (() => void) | undefined;

  constructor(state: LoopState, workers: Pick<Workers, 'add'>) {
    const { view, finalizers, references, holds, releaser, clock } = state;
    this.#state = state;
    this.#workers = workers;
    const { resyncMs } = state.options;
    this.#resyncs = resyncMs ? new Resyncs(resyncMs, clock, (key) => this.#resync(key)) : undefined;
    const onLeft = (object: Frozen<KubeObject>) => this.#forget(object);
    this.#subscribe(view, (event, isLive) => this.#hear(event, isLive), { onLeft });
    for (const source of state.sources) {
      // A child whose slot label has been edited leaves this replica's cache, and its owner has to label it again.
      const onMoved = (object: Frozen<KubeObject>) => this.#hearSource(source, { type: 'deleted', object }, true);
      this.#subscribe(source.view, (event, isLive) => this.#hearSource(source, event, isLive), {
        onLeft: source.view.isSharded ? onMoved : undefined,
        replays: source.anyNamespace,
      });
    }
    for (const read of state.reads) {
      this.#subscribe(read, (event) => {
        const { kind } = read.resource;
        for (const key of references.readersOf(read.resource, event.object.metadata))
          this.#wake(key, 'watch', { ...event, kind });
      });
    }
    for (const held of holds?.views ?? []) {
      const hear = ({ type, object }: InformerEvent<KubeObject>) => type !== 'deleted' && releaser!.hear(held, object);
      this.#subscribe(held, hear);
    }
    if (finalizers)
      this.#subscribe(finalizers, (event) => this.#hearUnselected(event), { resyncMs, onLeft, replays: true });
  }

  trigger(given: ObjectKey): void {
    const key = this.#keyToQueue(given);
    if (!key) return;
    this.#state.hotLoops.interrupt(key, { isTimer: false });
    this.#workers.add(key, 'trigger');
  }

  wakeAll(cause: Cause): void {
    for (const object of this.#state.view.objects()) {
      if (isOurs(this.#state, object)) this.#workers.add(formatKey(object.metadata), cause, 'background');
    }
  }

  stop(): void {
    for (const unsubscribe of this.#unsubscribes) unsubscribe();
    this.#cancelWakeAll?.();
    this.#resyncs?.stop();
  }

  #subscribe(
    view: ControllerView,
    hear: (event: InformerEvent<KubeObject>, isLive: boolean) => void,
    options?: Parameters<ControllerView['subscribe']>[1],
  ): void {
    const { unsubscribe, isSynced } = view.subscribe((event) => hear(event, isSynced()), options);
    this.#unsubscribes.push(unsubscribe);
  }

  /** Only a key that is in the cache is queued, which is what bounds the queue. */
  #keyToQueue(given: ObjectKey): string | undefined {
    const { resource, informer } = this.#state;
    const key = scopedKey(resource, given);
    // The informer says what is wrong with a key that lacks its namespace.
    const object = key.namespace ? findCached(this.#state, key) : readCached(informer, key);
    return object && isOurs(this.#state, object) ? formatKey(key) : undefined;
  }

  /** Queues a key for an event of another object. */
  #wake(key: string, type: Reason['type'], change: Change): void {
    const { namespace, name } = change.object.metadata;
    this.#state.hotLoops.hear(key, change);
    this.#workers.add(key, { type, kind: change.kind, namespace, name });
  }

  #resync(key: string): void {
    const object = findCached(this.#state, parseKey(key));
    if (!object || !isOurs(this.#state, object)) return;
    this.#state.hotLoops.interrupt(key, { isTimer: true });
    this.#workers.add(key, 'timer', 'background');
  }

  /** Leaving is no deletion: the object is owed nothing, and its key comes up only to be dropped. */
  #forget(object: Frozen<KubeObject>): void {
    const key = formatKey(object.metadata);
    this.#state.ownWrites.forget(key);
    this.#state.filter.forget(object);
    this.#state.owed.forget(object);
    this.#resyncs?.delete(key);
    this.#workers.add(key, 'change', 'background');
  }

  #hear(event: InformerEvent<KubeObject>, live: boolean): void {
    const { options, holds, releaser, filter, owed, ownWrites, hotLoops, deletions } = this.#state;
    const { object } = event;
    const key = formatKey(object.metadata);
    // The watch can show the finalizer on an object that has been released since.
    const holder = (options.release && findCached(this.#state, object.metadata)) || object;
    const isHeld =
      hasFinalizer(this.#state, holder) && hasFinalizer(this.#state, object) && !object.metadata.deletionTimestamp;
    if (isHeld || owed.has(object)) owed.add(object);
    const wasOurs = isOurs(this.#state, object);

    if (event.type === 'added') this.#resyncs?.add(key);
    if (event.type === 'deleted') {
      this.#resyncs?.delete(key);
      releaser?.consider(holds!.listedBy(object));
      ownWrites.forget(key);
      filter.forget(object);
      if (!this.#state.finalizers) owed.markDeleted(object);
      if (!wasOurs) return;
      // A pass runs in any case: finding nothing, it clears the key's failure and timer.
      this.#workers.add(key);
      if (options.onDeleted) deletions.add(key, object);
      return;
    }
    // No filter can hide a deletion or the loss of the finalizer, or the clean-up would never run.
    const hasLostFinalizer =
      owed.has(object) && !hasFinalizer(this.#state, findCached(this.#state, object.metadata) ?? object);
    const isDue = wasOurs && (beginsDeletion(event) || hasLostFinalizer);
    const isAdmitted = filter.admit(event);
    const isToBeReleased = wasOurs && options.release === true && !filter.selects(object);
    const wanted = isDue || isAdmitted || isToBeReleased || filter.changesRole(event);
    if (event.type === 'updated') {
      if (wanted) hotLoops.hear(key, { kind: this.#state.resource.kind, object, previous: event.previous });
      if (ownWrites.hear(key, object.metadata.resourceVersion, wanted)) this.#workers.add(key);
    } else if (wanted) {
      this.#workers.add(key, live ? 'change' : 'term', live ? 'created' : 'background');
    }
  }

  #hearSource(source: Source, event: InformerEvent<KubeObject>, isLive: boolean): void {
    const { kind } = source.view.resource;
    const distantOwner =
      source.anyNamespace && event.type !== 'deleted' && distantOwnerOf(event.object, this.#state.resource);
    // It may have no owner any more. There is at most one such key for each cached child.
    if (distantOwner && !this.#keyToQueue(parseKey(distantOwner)) && source.view.hasOwnerOf(event.object))
      this.#workers.add(
        distantOwner,
        { type: 'child', kind, ...parseKey(formatKey(event.object.metadata)) },
        'background',
      );
    try {
      source.visitKeys(event, (given) => {
        const key = this.#keyToQueue(given);
        if (key && !isLive) this.#workers.add(key, 'term', 'background');
        else if (key) this.#wake(key, source.owned ? 'child' : 'watch', { ...event, kind });
        if (key && source.owned && event.type === 'deleted') this.#state.lostChild.add(key);
      });
    } catch (error) {
      // Its `map` has read an informer that lacks a namespace, so any object may be the one.
      if (!(error instanceof CacheBehindError)) throw error;
      this.#cancelWakeAll ??= this.#state.clock.setTimer(WAKE_ALL_DELAY_MS, () => {
        this.#cancelWakeAll = undefined;
        this.wakeAll({
          type: 'watch',
          kind,
          namespace: event.object.metadata.namespace,
          name: event.object.metadata.name,
        });
      });
    }
  }

  /** An object that has left the selectors is still owed its clean-up, when it is deleted and no sooner. */
  #hearUnselected(event: InformerEvent<KubeObject>): void {
    const { options } = this.#state;
    const { object } = event;
    if (!needsCleanup(this.#state, object) || findCached(this.#state, object.metadata)) return;
    if (event.type === 'deleted') this.#state.owed.markDeleted(object);
    const isDeleting = event.type === 'updated' ? beginsDeletion(event) : object.metadata.deletionTimestamp;
    const hasLostFinalizer = !hasFinalizer(this.#state, object) && !object.metadata.deletionTimestamp;
    if (event.type === 'deleted' || isDeleting || hasLostFinalizer || options.release)
      this.#workers.add(formatKey(object.metadata));
  }
}
