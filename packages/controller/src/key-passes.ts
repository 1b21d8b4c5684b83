import { ResourceNotServedError, type Client, type Frozen, type KubeObject } from '@keelson/client';
import { parseKey } from '@keelson/client/internal';
import { loggedEvents } from './events/recorder.js';
import { findCached, isOurs, needsCleanup, type LoopState } from './loop-state.js';
import { namespaceOf } from './namespace-gate.js';
import { PassScope, type RunningPass } from './pass-scope.js';
import { hasFinalizer, Pass } from './pass.js';
import { readCached, readLive } from './reads.js';
import { ReconciledObject } from './reconciled-object.js';
import { isTerminal, type Requeue } from './result.js';
import type { Workers } from './workers.js';

/** Works out what a key is owed when it comes up: clean-ups of objects that had its name, and a pass over the one that has. */
export class KeyPasses {
  readonly #state: LoopState;
  readonly #workers: Pick<Workers, 'add'>;
  /** What the controller's group gave it, such as the `term`. */
  readonly #group: { readonly client: Client };

  constructor(state: LoopState, workers: Pick<Workers, 'add'>, group: { readonly client: Client }) {
    this.#state = state;
    this.#workers = workers;
    this.#group = group;
  }

  async run(key: string, pass: RunningPass): Promise<Requeue | undefined> {
    const scope = new PassScope(this.#group, pass, ({ resource, subresource }, version) =>
      this.#state.hotLoops.wrote(key, resource.kind, version, subresource === 'status'),
    );
    const dropUnread = this.#state.references.begin(key);
    const hasLostChild = this.#state.lostChild.delete(key);
    try {
      const namespace = namespaceOf(key);
      const { view, views } = this.#state;
      if (!view.canRead(namespace)) return await this.#passAfterLeaving(key, scope);
      for (const each of views) {
        const resolving = each.resolveUnknownOutcomes(namespace, pass.cutOff);
        if (resolving) await resolving;
      }
      // The child may have gone with its owner, whose own watch lags. To make it again could run a Job twice.
      if (hasLostChild) await view.informer.refresh(parseKey(key), pass.cutOff);
      const requeue = await this.#passOver(key, scope);
      const { knowledge } = this.#state;
      const awaitsCleanup = () => this.#state.owed.besides(key, findCached(this.#state, parseKey(key))).length > 0;
      if (!requeue && knowledge.has(key) && !awaitsCleanup()) knowledge.delete(key);
      return requeue;
    } finally {
      await scope.end();
      dropUnread();
    }
  }

  /** To a watch with a selector, an object that no longer matches looks deleted, so the server has to confirm it. */
  async #passAfterLeaving(key: string, scope: PassScope): Promise<undefined> {
    const { resource, options } = this.#state;
    const deleted = this.#state.deletions.takeAll(key);
    // Whatever happens, the key comes up once more, and is dropped.
    this.#workers.add(key);
    const isSelective = options.labelSelector ?? options.fieldSelector;
    const live = isSelective ? await readLive(scope.client, resource, parseKey(key)) : undefined;
    scope.enter('onDeleted');
    for (const object of deleted)
      if (object.metadata.uid !== live?.metadata.uid) await options.onDeleted!(object, scope.context({}));
  }

  /** Objects that had this name before come first, so that a re-created one never loses anything to their clean-up. */
  async #passOver(key: string, scope: PassScope): Promise<Requeue | undefined> {
    const { resource, informer, finalizers, options } = this.#state;
    const name = parseKey(key);
    const cached = readCached(informer, name);
    const missing = this.#state.owed.besides(key, cached);
    const deleted = this.#state.deletions.of(key);
    const unselected = cached ? undefined : finalizers?.informer.get(name);

    // To a watch, an object that leaves the selectors looks deleted. And nothing is destroyed on a cache's word alone.
    const mayExist = missing.length > 0 || (deleted.length > 0 && (options.labelSelector ?? options.fieldSelector));
    const isEnding =
      unselected && (unselected.metadata.deletionTimestamp || options.release) && hasFinalizer(this.#state, unselected);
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
      const reconciled = new ReconciledObject(this.#state, object, 'gone', scope);
      const canRetry = this.#state.owed.markGone(object);
      const cleanUp = () => new Pass(reconciled, scope, this.#state).run();
      const requeue = await this.#orGiveUp(key, cleanUp, () => this.#state.owed.settle(object), canRetry);
      if (requeue) return requeue;
    }
    for (const object of deleted) {
      scope.enter('onDeleted');
      const drop = () => this.#state.deletions.dropOldest(key);
      if (isGone(object)) await this.#orGiveUp(key, () => options.onDeleted!(object, scope.context({})), drop);
      drop();
    }

    // Only the server can say that it does not match the selectors, rather than that the informer lags.
    if (live && options.release && !cached) await informer.refresh(name, scope.cutOff);
    scope.cutOff.throwIfAborted();
    const object = readCached(informer, name);
    if (object)
      return isOurs(this.#state, object)
        ? this.#reconcile(key, object, scope)
        : this.#collectStrays(key, object, scope);
    if (!live) return this.#collectStrays(key, undefined, scope);
    if (!needsCleanup(this.#state, live) || !this.#state.view.has(live)) return undefined;
    return new Pass(new ReconciledObject(this.#state, live, 'unselected', scope), scope, this.#state).run();
  }

  /** Distant children that no finalizer has seen to, since it was stripped, or their create arrived after it had gone. */
  async #collectStrays(key: string, cached: Frozen<KubeObject> | undefined, scope: PassScope): Promise<undefined> {
    const { resource, informer, options, pruner } = this.#state;
    const isReleased = cached && options.release && !this.#state.filter.selects(cached) && !informer.whyInvalid(cached);
    if ((cached && !isReleased) || !pruner.hasDistantChildren(key)) return;
    const live = await readLive(scope.client, resource, parseKey(key));
    if (live && live.metadata.resourceVersion !== cached?.metadata.resourceVersion) return;
    scope.enter('deleting children in other namespaces');
    await pruner.deleteDistantChildren(key, scope.client, loggedEvents(scope.log), { isOwnerAbsent: !live });
  }

  async #reconcile(key: string, object: Frozen<KubeObject>, scope: PassScope): Promise<Requeue | undefined> {
    const reconciled = new ReconciledObject(this.#state, object, 'cache', scope);
    this.#state.ownWrites.begin(key);
    try {
      return await new Pass(reconciled, scope, this.#state).run();
    } finally {
      // The runtime's own writes to the status bring no pass.
      for (const version of reconciled.written)
        this.#state.hotLoops.wrote(key, reconciled.resource.kind, version, false);
      const changed = this.#state.ownWrites.end(
        key,
        readCached(this.#state.informer, object.metadata) ? reconciled.written : [],
      );
      if (changed || reconciled.overtaken) this.#workers.add(key);
    }
  }

  /** After a terminal error no retry will come, and a re-created object must not wait for one. */
  async #orGiveUp<T>(key: string, work: () => T, giveUp: () => void, canRetry = true): Promise<Awaited<T>> {
    try {
      return await work();
    } catch (error) {
      if (canRetry && !isTerminal(error)) throw error;
      giveUp();
      this.#workers.add(key);
      throw error;
    }
  }
}
