import { CacheBehindError, type InformerEvent } from '@keelson/cache';
import type { ControllerView } from '@keelson/cache/internal';
import { ResourceNotServedError, type Client, type Frozen, type KubeObject, type ObjectKey } from '@keelson/client';
import { formatKey, parseKey, resourceName, scopedKey } from '@keelson/client/internal';
import { repeat, type ComponentDetails } from '@keelson/lifecycle';
import { createLogLimit, type HotLoop, type KeyStory } from '@keelson/lifecycle/internal';
import { distantOwnerOf } from './apply/distant.js';
import { Deletions } from './deletions.js';
import { loggedEvents } from './events/recorder.js';
import { HoldReleaser } from './outside/hold-releaser.js';
import { OwnWrites } from './own-writes.js';
import { Failures } from './failures.js';
import { beginsDeletion, Filter } from './filter.js';
import { HotLoops, type Change } from './hot-loops.js';
import { NamespaceGate, namespaceOf, type Admission } from './namespace-gate.js';
import { OwedCleanups } from './owed-cleanups.js';
import { PassScope, type RunningPass } from './pass-scope.js';
import { hasFinalizer, Pass, type PassTools } from './pass.js';
import type { Cause, Reason } from './reasons.js';
import { readCached, readLive } from './reads.js';
import { isTerminal, type Requeue } from './result.js';
import { Resyncs } from './resyncs.js';
import type { Source } from './sources.js';
import { StatusEndpoint } from './status/endpoint.js';
import { storyOf } from './story.js';
import { ReconciledObject } from './reconciled-object.js';
import { References } from './references.js';
import type { Wiring } from './wiring.js';
import { Workers, type WorkersOptions } from './workers.js';

type Settings = Omit<WorkersOptions, 'work' | 'admit' | 'throttledMs' | 'failures' | 'hotLoops'>;

const MAX_NAMED = 20;
/** Events that cannot be mapped come in bursts, and each would otherwise queue every key. */
const WAKE_ALL_DELAY_MS = 250;
const SWEEP_MS = 5_000;

/** One run of a controller: from events to keys, and from keys to passes. Nothing in it outlives a term. */
export class Loop {
  readonly workers: Workers;
  readonly shard: number | undefined;
  readonly #wiring: Wiring & PassTools;
  readonly #context: { readonly client: Client };
  readonly #settings: Settings;
  readonly #gate: NamespaceGate;
  readonly #filter: Filter;
  readonly #failures: Failures;
  readonly #hotLoops: HotLoops;
  readonly #ownWrites = new OwnWrites();
  readonly #deletions = new Deletions();
  /** Queued keys, one of whose children has been deleted. */
  readonly #lostChild = new Set<string>();
  readonly #owed = new OwedCleanups();
  readonly #unsubscribes: (() => void)[] = [];
  /** These last through the drain, so that no namespace is dropped under a pass. */
  readonly #unlistens: (() => void)[];
  readonly #references: References;
  readonly #resyncs: Resyncs | undefined;
  #timeout: Error | undefined;
  #outdatedCrd: Error | undefined;
  #shown: Error | undefined;
  #cancelWakeAll: (() => void) | undefined;

  constructor(wiring: Wiring, context: { readonly client: Client }, settings: Settings) {
    const { resource, informer, view, views, finalizers, recorder, options, holds, shard } = wiring;
    const { clock, log, tracer } = settings;
    const releaser = holds && new HoldReleaser(holds, { client: context.client, clock, log, shard });
    const filter = (this.#filter = new Filter(options, informer));
    const references = (this.#references = new References(wiring.reads));
    this.#wiring = {
      ...wiring,
      owed: this.#owed,
      filter,
      references,
      releaser,
      clock,
      tracer,
      knowledge: new Map(),
      statusEndpoint: new StatusEndpoint(resource, clock, log),
    };
    this.shard = shard?.index;
    this.#context = context;
    this.#settings = settings;
    this.#gate = new NamespaceGate(views, { inTerm: 'term' in context });
    const warnOwner = (key: string, reason: string, note: string) => {
      const object = this.#cached(parseKey(key));
      if (object) recorder?.about(object).warning(reason, note);
    };
    this.#failures = new Failures({ resource, clock, warnOwner });
    const logLimit = createLogLimit(clock);
    const onHotLoop = (found: HotLoop) => {
      const fields = logLimit();
      if (fields) log.warn({ ...fields, ...found }, 'a hot loop: each pass rewrites an object, and so causes the next');
    };
    this.#hotLoops = new HotLoops(clock, (key) => this.workers.queue.has(key), onHotLoop);
    const sweep = () => [this.#hotLoops, wiring.throttles, releaser].forEach((each) => each?.sweep());
    this.#unsubscribes.push(repeat(SWEEP_MS, sweep, clock));
    this.workers = new Workers({
      ...settings,
      hotLoops: this.#hotLoops,
      failures: this.#failures,
      admit: (key) => this.#admit(key),
      throttledMs: (key) => {
        const object = !wiring.throttles.isEmpty && this.#cached(parseKey(key));
        return object ? wiring.throttles.remainingMs(object) : 0;
      },
      work: (key, pass) => this.#work(key, pass),
      degraded: (timeout) => {
        this.#timeout = timeout;
        this.showTrouble();
      },
    });

    const { resyncMs } = options;
    this.#resyncs = resyncMs ? new Resyncs(resyncMs, clock, (key) => this.#resync(key)) : undefined;
    const onLeft = (object: Frozen<KubeObject>) => this.#forget(object);
    this.#subscribe(view, (event, isLive) => this.#hear(event, isLive), { onLeft });
    for (const source of wiring.sources) {
      // A child whose slot label has been edited leaves this replica's cache, and its owner has to label it again.
      const onMoved = (object: Frozen<KubeObject>) => this.#hearSource(source, { type: 'deleted', object }, true);
      this.#subscribe(source.view, (event, isLive) => this.#hearSource(source, event, isLive), {
        onLeft: source.view.isSharded ? onMoved : undefined,
        replays: source.anyNamespace,
      });
    }
    for (const read of wiring.reads) {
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
    this.#unlistens = views.map((each) => this.#follow(each));
  }

  trigger(given: ObjectKey): void {
    const key = this.#keyToQueue(given);
    if (!key) return;
    this.#hotLoops.interrupt(key, { isTimer: false });
    this.workers.add(key, 'trigger');
  }

  explain(key: string): KeyStory {
    const { informer, fights } = this.#wiring;
    const isBlocked = this.#gate.admit(namespaceOf(key)) === 'wait';
    const ofKey = fights.all.filter((fight) => fight.key === key);
    return storyOf({
      work: { ...this.workers.explain(key), fights: ofKey.length > 0 ? ofKey : undefined },
      object: this.#cached(parseKey(key)),
      informer,
      filter: this.#filter,
      blocked: isBlocked ? (this.#gate.trouble?.message ?? 'the cache of its namespace is catching up') : undefined,
      isOurs: (object) => this.#isOurs(object),
    });
  }

  troubles() {
    return { ...this.#failures.totals(), hotLoops: this.#hotLoops.all.size, fights: this.#wiring.fights.all.length };
  }

  showTrouble(): void {
    const trouble = this.#gate.trouble ?? this.#timeout ?? this.#outdatedCrd;
    if (trouble !== this.#shown) this.#settings.degraded((this.#shown = trouble));
  }

  readonly showCrd = (outdated: Error | undefined): void => {
    this.#outdatedCrd = outdated;
    this.showTrouble();
  };

  details(): ComponentDetails {
    const lists = {
      namespaces: this.#gate.list(),
      hotLoops: [...this.#hotLoops.all.values()].slice(0, MAX_NAMED),
      fights: this.#wiring.fights.all.slice(0, MAX_NAMED),
    };
    const work = this.workers.details();
    return {
      ...work,
      queueDepth: work.queueDepth! + Number(this.#wiring.releaser?.isBusy ?? false),
      ...Object.fromEntries(Object.entries(lists).filter(([, list]) => list.length > 0)),
    };
  }

  async stop(): Promise<void> {
    for (const unsubscribe of this.#unsubscribes) unsubscribe();
    this.#cancelWakeAll?.();
    this.#resyncs?.stop();
    await this.workers.drain();
    await this.#wiring.releaser?.stop();
    for (const unlisten of this.#unlistens) unlisten();
    const { finalizers: all = this.#wiring.view } = this.#wiring;
    const isGone = ({ metadata }: Frozen<KubeObject>) =>
      all.canRead(metadata.namespace) && readCached(all.informer, metadata)?.metadata.uid !== metadata.uid;
    this.#reportLost(this.#owed.all().filter(isGone), 'stopping');
  }

  #subscribe(
    view: ControllerView,
    hear: (event: InformerEvent<KubeObject>, isLive: boolean) => void,
    options?: Parameters<ControllerView['subscribe']>[1],
  ): void {
    const { unsubscribe, isSynced } = view.subscribe((event) => hear(event, isSynced()), options);
    this.#unsubscribes.push(unsubscribe);
  }

  #follow(view: ControllerView): () => void {
    let wasServed = view.isServed;
    const onChange = (namespace: string | undefined) => {
      const admission = this.#gate.admit(namespace);
      if (admission !== 'wait') this.workers.release(namespace);
      // Keys that are backing off come up at once, to be dropped.
      if (admission === 'drop' && namespace) {
        for (const key of this.#failures.keys()) if (namespaceOf(key) === namespace) this.workers.add(key, 'retry');
      }
      if (view.isServed !== wasServed)
        this.#wakeAll({ type: 'watch', kind: 'CustomResourceDefinition', name: resourceName(view.resource) });
      wasServed = view.isServed;
      this.showTrouble();
    };
    return view.listen(onChange, (namespace) => this.workers.settled(namespace));
  }

  /** Only a key that is in the cache is queued, which is what bounds the queue. */
  #keyToQueue(given: ObjectKey): string | undefined {
    const { resource, informer } = this.#wiring;
    const key = scopedKey(resource, given);
    // The informer says what is wrong with a key that lacks its namespace.
    const object = key.namespace ? this.#cached(key) : readCached(informer, key);
    return object && this.#isOurs(object) ? formatKey(key) : undefined;
  }

  /** Queues a key for an event of another object. */
  #wake(key: string, type: Reason['type'], change: Change): void {
    const { namespace, name } = change.object.metadata;
    this.#hotLoops.hear(key, change);
    this.workers.add(key, { type, kind: change.kind, namespace, name });
  }

  #resync(key: string): void {
    const object = this.#cached(parseKey(key));
    if (!object || !this.#isOurs(object)) return;
    this.#hotLoops.interrupt(key, { isTimer: true });
    this.workers.add(key, 'timer', 'background');
  }

  #wakeAll(cause: Cause): void {
    for (const object of this.#wiring.view.objects()) {
      if (this.#isOurs(object)) this.workers.add(formatKey(object.metadata), cause, 'background');
    }
  }

  /** A deletion that was heard before its namespace left still reaches `onDeleted`, once. */
  #admit(key: string): Admission {
    const admission = this.#gate.admit(namespaceOf(key));
    if (admission !== 'drop') return admission;
    const lost = this.#owed.besides(key, undefined).filter((object) => this.#owed.wasDeleted(object));
    for (const object of lost) this.#owed.forget(object);
    this.#reportLost(lost, 'leaving their namespace');
    this.#references.begin(key)();
    this.#lostChild.delete(key);
    this.#wiring.knowledge.delete(key);
    return this.#deletions.of(key).length > 0 ? 'run' : 'drop';
  }

  /** Leaving is no deletion: the object is owed nothing, and its key comes up only to be dropped. */
  #forget(object: Frozen<KubeObject>): void {
    const key = formatKey(object.metadata);
    this.#ownWrites.forget(key);
    this.#filter.forget(object);
    this.#owed.forget(object);
    this.#resyncs?.delete(key);
    this.workers.add(key, 'change', 'background');
  }

  #reportLost(lost: readonly Frozen<KubeObject>[], what: string): void {
    if (lost.length === 0) return;
    const objects = lost.slice(0, MAX_NAMED).map(({ metadata }) => ({ key: formatKey(metadata), uid: metadata.uid }));
    this.#settings.log.error(
      { objects, count: lost.length },
      `${what} before the clean-up of objects that are already gone`,
    );
  }

  /** Nothing in a namespace that cannot be read, whose objects will come as events if it ever can. */
  #cached(key: ObjectKey): Frozen<KubeObject> | undefined {
    const { view, informer } = this.#wiring;
    return view.canRead(key.namespace) ? readCached(informer, key) : undefined;
  }

  #isOurs(object: Frozen<KubeObject>): boolean {
    return this.#filter.hasAdmitted(object) || this.#needsCleanup(object);
  }

  #needsCleanup(object: Frozen<KubeObject>): boolean {
    return hasFinalizer(this.#wiring, object) || this.#owed.has(object);
  }

  #hear(event: InformerEvent<KubeObject>, live: boolean): void {
    const { options, holds, releaser } = this.#wiring;
    const { object } = event;
    const key = formatKey(object.metadata);
    // The watch can show the finalizer on an object that has been released since.
    const holder = (options.release && this.#cached(object.metadata)) || object;
    const isHeld =
      hasFinalizer(this.#wiring, holder) && hasFinalizer(this.#wiring, object) && !object.metadata.deletionTimestamp;
    if (isHeld || this.#owed.has(object)) this.#owed.add(object);
    const isOurs = this.#isOurs(object);

    if (event.type === 'added') this.#resyncs?.add(key);
    if (event.type === 'deleted') {
      this.#resyncs?.delete(key);
      releaser?.consider(holds!.listedBy(object));
      this.#ownWrites.forget(key);
      this.#filter.forget(object);
      if (!this.#wiring.finalizers) this.#owed.markDeleted(object);
      if (!isOurs) return;
      // A pass runs in any case: finding nothing, it clears the key's failure and timer.
      this.workers.add(key);
      if (options.onDeleted) this.#deletions.add(key, object);
      return;
    }
    // No filter can hide a deletion or the loss of the finalizer, or the clean-up would never run.
    const hasLostFinalizer =
      this.#owed.has(object) && !hasFinalizer(this.#wiring, this.#cached(object.metadata) ?? object);
    const isDue = isOurs && (beginsDeletion(event) || hasLostFinalizer);
    const isAdmitted = this.#filter.admit(event);
    const isToBeReleased = isOurs && options.release === true && !this.#filter.selects(object);
    const wanted = isDue || isAdmitted || isToBeReleased || this.#filter.changesRole(event);
    if (event.type === 'updated') {
      if (wanted) this.#hotLoops.hear(key, { kind: this.#wiring.resource.kind, object, previous: event.previous });
      if (this.#ownWrites.hear(key, object.metadata.resourceVersion, wanted)) this.workers.add(key);
    } else if (wanted) {
      this.workers.add(key, live ? 'change' : 'term', live ? 'created' : 'background');
    }
  }

  #hearSource(source: Source, event: InformerEvent<KubeObject>, isLive: boolean): void {
    const { kind } = source.view.resource;
    const distantOwner =
      source.anyNamespace && event.type !== 'deleted' && distantOwnerOf(event.object, this.#wiring.resource);
    // It may have no owner any more. There is at most one such key for each cached child.
    if (distantOwner && !this.#keyToQueue(parseKey(distantOwner)) && source.view.hasOwnerOf(event.object))
      this.workers.add(
        distantOwner,
        { type: 'child', kind, ...parseKey(formatKey(event.object.metadata)) },
        'background',
      );
    try {
      source.visitKeys(event, (given) => {
        const key = this.#keyToQueue(given);
        if (key && !isLive) this.workers.add(key, 'term', 'background');
        else if (key) this.#wake(key, source.owned ? 'child' : 'watch', { ...event, kind });
        if (key && source.owned && event.type === 'deleted') this.#lostChild.add(key);
      });
    } catch (error) {
      // Its `map` has read an informer that lacks a namespace, so any object may be the one.
      if (!(error instanceof CacheBehindError)) throw error;
      this.#cancelWakeAll ??= this.#settings.clock.setTimer(WAKE_ALL_DELAY_MS, () => {
        this.#cancelWakeAll = undefined;
        this.#wakeAll({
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
    const { options } = this.#wiring;
    const { object } = event;
    if (!this.#needsCleanup(object) || this.#cached(object.metadata)) return;
    if (event.type === 'deleted') this.#owed.markDeleted(object);
    const isDeleting = event.type === 'updated' ? beginsDeletion(event) : object.metadata.deletionTimestamp;
    const hasLostFinalizer = !hasFinalizer(this.#wiring, object) && !object.metadata.deletionTimestamp;
    if (event.type === 'deleted' || isDeleting || hasLostFinalizer || options.release)
      this.workers.add(formatKey(object.metadata));
  }

  async #work(key: string, pass: RunningPass): Promise<Requeue | undefined> {
    const scope = new PassScope(this.#context, pass, ({ resource, subresource }, version) =>
      this.#hotLoops.wrote(key, resource.kind, version, subresource === 'status'),
    );
    const dropUnread = this.#references.begin(key);
    const hasLostChild = this.#lostChild.delete(key);
    try {
      const namespace = namespaceOf(key);
      const { view, views } = this.#wiring;
      if (!view.canRead(namespace)) return await this.#passAfterLeaving(key, scope);
      for (const each of views) {
        const resolving = each.resolveUnknownOutcomes(namespace, pass.cutOff);
        if (resolving) await resolving;
      }
      // The child may have gone with its owner, whose own watch lags. To make it again could run a Job twice.
      if (hasLostChild) await view.informer.refresh(parseKey(key), pass.cutOff);
      const requeue = await this.#passOver(key, scope);
      const { knowledge } = this.#wiring;
      const awaitsCleanup = () => this.#owed.besides(key, this.#cached(parseKey(key))).length > 0;
      if (!requeue && knowledge.has(key) && !awaitsCleanup()) knowledge.delete(key);
      return requeue;
    } finally {
      await scope.end();
      dropUnread();
    }
  }

  /** To a watch with a selector, an object that no longer matches looks deleted, so the server has to confirm it. */
  async #passAfterLeaving(key: string, scope: PassScope): Promise<undefined> {
    const { resource, options } = this.#wiring;
    const deleted = this.#deletions.takeAll(key);
    // Whatever happens, the key comes up once more, and is dropped.
    this.workers.add(key);
    const isSelective = options.labelSelector ?? options.fieldSelector;
    const live = isSelective ? await readLive(scope.client, resource, parseKey(key)) : undefined;
    scope.enter('onDeleted');
    for (const object of deleted)
      if (object.metadata.uid !== live?.metadata.uid) await options.onDeleted!(object, scope.context({}));
  }

  /** Objects that had this name before come first, so that a re-created one never loses anything to their clean-up. */
  async #passOver(key: string, scope: PassScope): Promise<Requeue | undefined> {
    const { resource, informer, finalizers, options } = this.#wiring;
    const name = parseKey(key);
    const cached = readCached(informer, name);
    const missing = this.#owed.besides(key, cached);
    const deleted = this.#deletions.of(key);
    const unselected = cached ? undefined : finalizers?.informer.get(name);

    // To a watch, an object that leaves the selectors looks deleted. And nothing is destroyed on a cache's word alone.
    const mayExist = missing.length > 0 || (deleted.length > 0 && (options.labelSelector ?? options.fieldSelector));
    const isEnding =
      unselected &&
      (unselected.metadata.deletionTimestamp || options.release) &&
      hasFinalizer(this.#wiring, unselected);
    let live: KubeObject | undefined;
    try {
      if (mayExist || isEnding) live = await readLive(scope.client, resource, name);
    } catch (error) {
      if (!(error instanceof ResourceNotServedError) || (await scope.client.serves(resource))) throw error;
      // Its CRD is gone, or only this version, in which case the objects live on.
      missing.length = 0;
    }
    const isGone = ({ metadata }: Frozen<KubeObject>) => metadata.uid !== live?.metadata.uid;

    for (const object of missing.filter(isGone)) {
      const reconciled = new ReconciledObject(this.#wiring, object, 'gone', scope);
      const canRetry = this.#owed.markGone(object);
      const cleanUp = () => new Pass(reconciled, scope, this.#wiring).run();
      const requeue = await this.#orGiveUp(key, cleanUp, () => this.#owed.settle(object), canRetry);
      if (requeue) return requeue;
    }
    for (const object of deleted) {
      scope.enter('onDeleted');
      const drop = () => this.#deletions.dropOldest(key);
      if (isGone(object)) await this.#orGiveUp(key, () => options.onDeleted!(object, scope.context({})), drop);
      drop();
    }

    // Only the server can say that it does not match the selectors, rather than that the informer lags.
    if (live && options.release && !cached) await informer.refresh(name, scope.cutOff);
    scope.cutOff.throwIfAborted();
    const object = readCached(informer, name);
    if (object)
      return this.#isOurs(object) ? this.#reconcile(key, object, scope) : this.#collectStrays(key, object, scope);
    if (!live) return this.#collectStrays(key, undefined, scope);
    if (!this.#needsCleanup(live) || !this.#wiring.view.has(live)) return undefined;
    return new Pass(new ReconciledObject(this.#wiring, live, 'unselected', scope), scope, this.#wiring).run();
  }

  /** Distant children that no finalizer has seen to, since it was stripped, or their create arrived after it had gone. */
  async #collectStrays(key: string, cached: Frozen<KubeObject> | undefined, scope: PassScope): Promise<undefined> {
    const { resource, informer, options, pruner } = this.#wiring;
    const isReleased = cached && options.release && !this.#filter.selects(cached) && !informer.whyInvalid(cached);
    if ((cached && !isReleased) || !pruner.hasDistantChildren(key)) return;
    const live = await readLive(scope.client, resource, parseKey(key));
    if (live && live.metadata.resourceVersion !== cached?.metadata.resourceVersion) return;
    scope.enter('deleting children in other namespaces');
    await pruner.deleteDistantChildren(key, scope.client, loggedEvents(scope.log), { isOwnerAbsent: !live });
  }

  async #reconcile(key: string, object: Frozen<KubeObject>, scope: PassScope): Promise<Requeue | undefined> {
    const reconciled = new ReconciledObject(this.#wiring, object, 'cache', scope);
    this.#ownWrites.begin(key);
    try {
      return await new Pass(reconciled, scope, this.#wiring).run();
    } finally {
      // The runtime's own writes to the status bring no pass.
      for (const version of reconciled.written) this.#hotLoops.wrote(key, reconciled.resource.kind, version, false);
      const changed = this.#ownWrites.end(
        key,
        readCached(this.#wiring.informer, object.metadata) ? reconciled.written : [],
      );
      if (changed || reconciled.overtaken) this.workers.add(key);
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
