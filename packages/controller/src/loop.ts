import type { Informer, InformerEvent, Subscription } from '@keelson/cache';
import type { Client, Frozen, KubeObject, ObjectKey, Resource } from '@keelson/client';
import { formatKey, parseKey, scopedKey } from '@keelson/client/internal';
import type { Logger } from '@keelson/lifecycle';
import type { LazySignal } from '@keelson/lifecycle/internal';
import { Echoes } from './echoes.js';
import type { BaseContext } from './options.js';
import { createContext } from './pass-context.js';
import { runPass, type PassTools } from './pass.js';
import type { Priority } from './queue.js';
import { isTerminal, type Requeue } from './result.js';
import { passes, type Source } from './sources.js';
import { Subject } from './subject.js';
import { Workers, type WorkersOptions } from './workers.js';

export interface Wiring extends PassTools {
  readonly resource: Resource;
  readonly informer: Informer;
  readonly sources: readonly Source[];
}

const MAX_DELETIONS = 100_000;

/** One run of a controller: from events to keys, and from keys to passes. Nothing in it outlives a term. */
export class Loop {
  readonly workers: Workers;
  readonly #wiring: Wiring;
  readonly #context: { readonly client: Client };
  readonly #echoes = new Echoes();
  /** Objects that `onDeleted` has yet to hear of. */
  readonly #deletions = new Map<string, Frozen<KubeObject>[]>();
  #deletionCount = 0;
  readonly #subscriptions: Subscription[];

  constructor(wiring: Wiring, context: { readonly client: Client }, options: Omit<WorkersOptions, 'work'>) {
    this.#wiring = wiring;
    this.#context = context;
    this.workers = new Workers({ ...options, work: (key, cutOff, log) => this.#work(key, cutOff, log) });
    const { resyncMs } = wiring.options;
    const own: Subscription = wiring.informer.subscribe((event) => this.#hear(event, own.synced), { resyncMs });
    const others = wiring.sources.map(({ informer, keysFor }) => {
      const subscription: Subscription = informer.subscribe((event) => {
        for (const key of keysFor(event)) this.trigger(key, subscription.synced ? 'changed' : 'background');
      });
      return subscription;
    });
    this.#subscriptions = [own, ...others];
  }

  /** Only a key that is in the cache is queued, which is what bounds the queue. */
  trigger(given: ObjectKey, priority?: Priority): void {
    const { resource, informer, options } = this.#wiring;
    const key = scopedKey(resource, given);
    if (key.namespace && options.namespaces && !options.namespaces.includes(key.namespace)) return;
    if (informer.get(key)) this.workers.add(formatKey(key), priority);
  }

  stop(): Promise<void> {
    for (const unsubscribe of this.#subscriptions) unsubscribe();
    return this.workers.drain();
  }

  #hear(event: InformerEvent<KubeObject>, live: boolean): void {
    const { filter, onDeleted } = this.#wiring.options;
    const { metadata } = event.object;
    const key = formatKey(metadata);
    const wanted = passes(filter, event);
    if (event.type === 'updated') {
      if (this.#echoes.hear(key, metadata.resourceVersion, wanted)) this.workers.add(key);
    } else if (event.type === 'deleted') {
      this.#echoes.forget(key);
      // A pass runs in any case: finding nothing, it clears the key's failure and timer.
      this.workers.add(key);
      if (!onDeleted) return;
      if (this.#deletionCount >= MAX_DELETIONS) throw new Error(`onDeleted is ${MAX_DELETIONS} deletions behind`);
      this.#deletionCount++;
      this.#deletions.set(key, [...(this.#deletions.get(key) ?? []), event.object]);
    } else if (wanted) {
      this.workers.add(key, event.type === 'added' && live ? 'created' : 'background');
    }
  }

  async #work(key: string, cutOff: LazySignal, log: Logger): Promise<Requeue | undefined> {
    const { resource, informer, sources } = this.#wiring;
    const client = this.#context.client.derive(cutOff);
    const scope = { group: this.#context, client, cutOff, log };
    if (informer.inDoubt) await informer.resolveDoubts(cutOff.signal);
    for (const source of sources) if (source.informer.inDoubt) await source.informer.resolveDoubts(cutOff.signal);
    if (this.#deletions.has(key)) await this.#announceDeletions(key, createContext(scope, {}));

    const object = informer.get(parseKey(key));
    if (!object) return undefined;
    cutOff.throwIfAborted();
    const subject = new Subject(resource, object, informer, scope);
    this.#echoes.begin(key);
    try {
      return await runPass(subject, scope, this.#wiring);
    } finally {
      const changed = this.#echoes.end(key, informer.get(object.metadata) ? subject.written : []);
      if (changed || subject.overtaken) this.workers.add(key);
    }
  }

  async #announceDeletions(key: string, context: BaseContext): Promise<void> {
    const { resource, options } = this.#wiring;
    for (let object; (object = this.#deletions.get(key)?.[0]);) {
      // To a watch, an object that leaves the selector looks deleted.
      const selective = options.labelSelector ?? options.fieldSelector;
      const live = selective && (await context.client.find(resource, object.metadata));
      try {
        if (!live || live.metadata.uid !== object.metadata.uid) await options.onDeleted!(object, context);
      } catch (error) {
        if (!isTerminal(error)) throw error;
        // No retry will come, and a namesake must not wait for one.
        this.#dropDeletion(key);
        this.workers.add(key);
        throw error;
      }
      this.#dropDeletion(key);
    }
  }

  #dropDeletion(key: string): void {
    const waiting = this.#deletions.get(key)!;
    waiting.shift();
    this.#deletionCount--;
    if (waiting.length === 0) this.#deletions.delete(key);
  }
}
