import type { Informer, InformerEvent, Subscription } from '@keelson/cache';
import {
  ResourceNotServedError,
  type Client,
  type Frozen,
  type KubeObject,
  type ObjectKey,
  type Resource,
} from '@keelson/client';
import { formatKey, parseKey, scopedKey } from '@keelson/client/internal';
import type { Logger } from '@keelson/lifecycle';
import { Deletions } from './deletions.js';
import { Echoes } from './echoes.js';
import { Failures } from './failures.js';
import { beginsDeletion, Filter } from './filter.js';
import { OwedCleanups } from './owed-cleanups.js';
import { PassScope, type RunningPass } from './pass-scope.js';
import { hasFinalizer, runPass, type PassTools } from './pass.js';
import type { Priority } from './queue.js';
import { readCached, readLive } from './reads.js';
import { isTerminal, type Requeue } from './result.js';
import type { Source } from './sources.js';
import { StatusEndpoint } from './status/endpoint.js';
import { Subject } from './subject.js';
import { Workers, type WorkersOptions } from './workers.js';

export interface Wiring extends Omit<PassTools, 'statusEndpoint' | 'owed'> {
  readonly resource: Resource;
  /** The finalizers of all objects of the kind, for a controller that has both a finalizer and a selector. */
  readonly finalizers: Informer | undefined;
  readonly sources: readonly Source[];
}

const MAX_NAMED = 20;

export const informersOf = ({ informer, finalizers, sources }: Wiring): Informer[] => [
  informer,
  ...sources.map((source) => source.informer),
  ...(finalizers ? [finalizers] : []),
];

/** One run of a controller: from events to keys, and from keys to passes. Nothing in it outlives a term. */
export class Loop {
  readonly workers: Workers;
  readonly #wiring: Wiring & PassTools;
  readonly #informers: readonly Informer[];
  readonly #context: { readonly client: Client };
  readonly #log: Logger;
  readonly #filter: Filter;
  readonly #echoes = new Echoes();
  readonly #deletions = new Deletions();
  readonly #owed = new OwedCleanups();
  readonly #subscriptions: Subscription[];

  constructor(wiring: Wiring, context: { readonly client: Client }, given: Omit<WorkersOptions, 'work' | 'failures'>) {
    const { resource, informer, finalizers, recorder, options } = wiring;
    const { clock, log } = given;
    this.#wiring = { ...wiring, owed: this.#owed, statusEndpoint: new StatusEndpoint(resource, clock, log) };
    this.#informers = informersOf(wiring);
    this.#context = context;
    this.#log = log;
    this.#filter = new Filter(options.filter, informer);
    const warnOwner = (key: string, reason: string, note: string) => {
      const object = informer.synced && readCached(informer, parseKey(key));
      if (object) recorder?.about(object).warning(reason, note);
    };
    const failures = new Failures({ resource, clock, warnOwner });
    this.workers = new Workers({ ...given, failures, work: (key, pass) => this.#work(key, pass) });

    const { resyncMs } = options;
    const own: Subscription = informer.subscribe((event) => this.#hear(event, own.synced), { resyncMs });
    const others = wiring.sources.map((source) => {
      const subscription: Subscription = source.informer.subscribe((event) =>
        source.visitKeys(event, (key) => this.trigger(key, subscription.synced ? 'changed' : 'background')),
      );
      return subscription;
    });
    const unselected = finalizers?.subscribe((event) => this.#hearUnselected(event), { resyncMs });
    this.#subscriptions = [own, ...others, ...(unselected ? [unselected] : [])];
  }

  /** Only a key that is in the cache is queued, which is what bounds the queue. */
  trigger(given: ObjectKey, priority?: Priority): void {
    const { resource, informer, options } = this.#wiring;
    const key = scopedKey(resource, given);
    if (key.namespace && options.namespaces && !options.namespaces.includes(key.namespace)) return;
    const object = readCached(informer, key);
    if (object && this.#isOurs(object)) this.workers.add(formatKey(key), priority);
  }

  async stop(): Promise<void> {
    for (const unsubscribe of this.#subscriptions) unsubscribe();
    await this.workers.drain();
    const { finalizers: all = this.#wiring.informer } = this.#wiring;
    const isGone = ({ metadata }: Frozen<KubeObject>) => readCached(all, metadata)?.metadata.uid !== metadata.uid;
    const lost = all.synced ? this.#owed.all().filter(isGone) : [];
    if (lost.length === 0) return;
    const objects = lost.slice(0, MAX_NAMED).map(({ metadata }) => ({ key: formatKey(metadata), uid: metadata.uid }));
    this.#log.error({ objects, count: lost.length }, 'stopping before the clean-up of objects that are already gone');
  }

  #isOurs(object: Frozen<KubeObject>): boolean {
    return this.#filter.hasAdmitted(object) || this.#needsCleanup(object);
  }

  #needsCleanup(object: Frozen<KubeObject>): boolean {
    return hasFinalizer(this.#wiring.options, object) || this.#owed.has(object);
  }

  #hear(event: InformerEvent<KubeObject>, live: boolean): void {
    const { options, informer } = this.#wiring;
    const { object } = event;
    const key = formatKey(object.metadata);
    const isHeld = hasFinalizer(options, object) && !object.metadata.deletionTimestamp;
    if (isHeld || this.#owed.has(object)) this.#owed.add(object);
    const isOurs = this.#isOurs(object);

    if (event.type === 'deleted') {
      this.#echoes.forget(key);
      this.#filter.forget(object);
      if (!isOurs) return;
      // A pass runs in any case: finding nothing, it clears the key's failure and timer.
      this.workers.add(key);
      if (options.onDeleted) this.#deletions.add(key, object);
      return;
    }
    // No filter can hide a deletion or the loss of the finalizer, or the clean-up would never run.
    const hasLostFinalizer =
      this.#owed.has(object) && !hasFinalizer(options, readCached(informer, object.metadata) ?? object);
    const isDue = isOurs && (event.type === 'resync' || beginsDeletion(event) || hasLostFinalizer);
    const wanted = isDue || (event.type !== 'resync' && this.#filter.admit(event));
    if (event.type === 'updated') {
      if (this.#echoes.hear(key, object.metadata.resourceVersion, wanted)) this.workers.add(key);
    } else if (wanted) {
      this.workers.add(key, event.type === 'added' && live ? 'created' : 'background');
    }
  }

  /** An object that has left the selectors is still owed its clean-up, when it is deleted and no sooner. */
  #hearUnselected(event: InformerEvent<KubeObject>): void {
    const { options, informer } = this.#wiring;
    const { object } = event;
    if (!this.#needsCleanup(object) || readCached(informer, object.metadata)) return;
    const isDeleting = event.type === 'updated' ? beginsDeletion(event) : object.metadata.deletionTimestamp;
    const hasLostFinalizer = !hasFinalizer(options, object) && !object.metadata.deletionTimestamp;
    if (event.type === 'deleted' || isDeleting || hasLostFinalizer) this.workers.add(formatKey(object.metadata));
  }

  async #work(key: string, pass: RunningPass): Promise<Requeue | undefined> {
    const scope = new PassScope(this.#context, pass);
    try {
      for (const informer of this.#informers) if (informer.inDoubt) await informer.resolveDoubts(pass.cutOff.signal);
      return await this.#passOver(key, scope);
    } finally {
      await scope.end();
    }
  }

  /** Objects that had this name before come first, so that a re-created one never loses anything to their clean-up. */
  async #passOver(key: string, scope: PassScope): Promise<Requeue | undefined> {
    const { resource, informer, finalizers, options } = this.#wiring;
    const name = parseKey(key);
    const cached = readCached(informer, name);
    const missing = this.#owed.besides(key, cached);
    const deleted = this.#deletions.of(key);
    const unselected = cached ? undefined : finalizers?.get(name);

    // To a watch, an object that leaves the selectors looks deleted. And nothing is destroyed on a cache's word alone.
    const mayExist = missing.length > 0 || (deleted.length > 0 && (options.labelSelector ?? options.fieldSelector));
    const isTerminating = unselected?.metadata.deletionTimestamp && hasFinalizer(options, unselected);
    let live: KubeObject | undefined;
    try {
      if (mayExist || isTerminating) live = await readLive(scope.client, resource, name);
    } catch (error) {
      if (!(error instanceof ResourceNotServedError) || (await scope.client.serves(resource))) throw error;
      // Its CRD is gone, or only this version, in which case the objects live on.
      missing.length = 0;
    }
    const isGone = ({ metadata }: Frozen<KubeObject>) => metadata.uid !== live?.metadata.uid;

    for (const object of missing.filter(isGone)) {
      const subject = new Subject(this.#wiring, object, 'gone', scope);
      const canRetry = this.#owed.markGone(object);
      const cleanUp = () => runPass(subject, scope, this.#wiring);
      const requeue = await this.#orGiveUp(key, cleanUp, () => this.#owed.settle(object), canRetry);
      if (requeue) return requeue;
    }
    for (const object of deleted) {
      scope.enter('onDeleted');
      const drop = () => this.#deletions.dropOldest(key);
      if (isGone(object)) await this.#orGiveUp(key, () => options.onDeleted!(object, scope.context({})), drop);
      drop();
    }

    scope.cutOff.throwIfAborted();
    const object = readCached(informer, name);
    if (object) return this.#isOurs(object) ? this.#reconcile(key, object, scope) : undefined;
    if (!live || !this.#needsCleanup(live)) return undefined;
    return runPass(new Subject(this.#wiring, live, 'unselected', scope), scope, this.#wiring);
  }

  async #reconcile(key: string, object: Frozen<KubeObject>, scope: PassScope): Promise<Requeue | undefined> {
    const subject = new Subject(this.#wiring, object, 'cache', scope);
    this.#echoes.begin(key);
    try {
      return await runPass(subject, scope, this.#wiring);
    } finally {
      const changed = this.#echoes.end(key, readCached(this.#wiring.informer, object.metadata) ? subject.written : []);
      if (changed || subject.overtaken) this.workers.add(key);
    }
  }

  /** After a terminal error no retry will come, and a re-created object must not wait for one. */
  async #orGiveUp<T>(key: string, work: () => T, giveUp: () => void, canRetry = true): Promise<Awaited<T>> {
    try {
      return await work();
    } catch (error) {
      if (canRetry && !isTerminal(error)) throw error;
      giveUp();
      this.workers.add(key);
      throw error;
    }
  }
}
