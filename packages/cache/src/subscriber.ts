import type { KubeObject, Resource } from '@keelson/client';
import { createPacer, formatKey, withoutSecrets } from '@keelson/client/internal';
import { abortable, repeat, type Clock } from '@keelson/lifecycle';
import { abortError, defer, type Deferred } from '@keelson/lifecycle/internal';
import { Backlog } from './backlog.js';
import type { InformerEvent, InformerHandler } from './informer.js';
import type { Problems } from './problems.js';

type Event = InformerEvent<KubeObject>;

export interface SubscriberHost {
  readonly clock: Clock;
  readonly resource: Resource;
  readonly problems: Problems;
  /** Every object as the watch last delivered it. */
  snapshot(): KubeObject[];
  /** One of them, or nothing while a relist's events are still going out. */
  settled(object: KubeObject): KubeObject | undefined;
}

/** Feeds one handler at its own pace: the objects that were there, then changes, and resyncs when there are none. */
export class Subscriber {
  synced = false;
  /** Whether it has taken its snapshot. Events from before then are of no use to it. */
  begun = false;
  readonly #handler: InformerHandler<KubeObject>;
  readonly #resyncMs: number | undefined;
  readonly #host: SubscriberHost;
  readonly #backlog = new Backlog();
  readonly #outcome = defer();
  /** Both are kept last to first, to be taken from the end. */
  #initial: KubeObject[] = [];
  #resync: KubeObject[] = [];
  /** How many objects it must still see to count as synced, once the informer has. */
  #owed: number | undefined;
  #busy = false;
  /** A handler runs only while the informer can be read. */
  #live = false;
  #flushed: Deferred | undefined;
  #closed = false;
  #cancelResync: (() => void) | undefined;

  constructor(handler: InformerHandler<KubeObject>, resyncMs: number | undefined, host: SubscriberHost) {
    this.#handler = handler;
    this.#resyncMs = resyncMs;
    this.#host = host;
  }

  push(key: string, event: Event): void {
    if (this.#closed || !this.begun) return;
    if (this.#busy || !this.#live) return this.#backlog.add(key, event);
    const handling = this.#deliver(event);
    if (handling) this.#wake(handling);
  }

  /** The informer has synced. Resolves when the handler has caught up, or has shown that it takes its time. */
  resume(): Promise<void> {
    this.#live = true;
    if (!this.begun) this.#initial = this.#host.snapshot().reverse();
    this.begun = true;
    this.#owed ??= this.#initial.length;
    if (this.#resyncMs) this.#cancelResync ??= repeat(this.#resyncMs, () => this.#beginResync(), this.#host.clock);
    if (this.#busy) return Promise.resolve();
    this.#flushed = defer();
    this.#wake();
    return this.#flushed.promise;
  }

  suspend(): void {
    this.#live = false;
    this.#cancelResync?.();
    this.#cancelResync = undefined;
    this.#resync = [];
  }

  close(): void {
    this.#closed = true;
    this.suspend();
    this.#outcome.resolve();
  }

  async whenSynced(signal?: AbortSignal): Promise<void> {
    await (signal ? abortable(this.#outcome.promise, signal) : this.#outcome.promise);
    if (!this.synced) throw abortError('the subscription ended before its handler had seen every object');
  }

  #beginResync(): void {
    if (this.#resync.length > 0) return;
    this.#resync = this.#host.snapshot().reverse();
    if (!this.#busy) this.#wake();
  }

  #wake(handling?: Promise<void>): void {
    this.#busy = true;
    void this.#drain(handling);
  }

  async #drain(first: Promise<void> | undefined): Promise<void> {
    const pacer = createPacer();
    await first;
    this.#checkSynced();
    for (let events; this.#live && (events = this.#next());) {
      for (const event of events) {
        const handling = this.#closed ? undefined : this.#deliver(event);
        if (!handling) continue;
        this.#flushed?.resolve();
        await handling;
      }
      this.#checkSynced();
      if (pacer.due()) await pacer.rest();
    }
    this.#busy = false;
    this.#flushed?.resolve();
  }

  #next(): Event[] | undefined {
    const initial = this.#initial.pop();
    const events = initial ? [{ type: 'added' as const, object: initial }] : this.#backlog.take();
    if (events && this.#owed) this.#owed--;
    if (events || this.#resync.length === 0) return events;
    const object = this.#host.settled(this.#resync.pop()!);
    return object ? [{ type: 'resync', object }] : [];
  }

  #checkSynced(): void {
    if (this.synced || this.#closed || this.#owed !== 0) return;
    this.synced = true;
    this.#outcome.resolve();
  }

  /** Returns a promise, which never rejects, only if the handler did. */
  #deliver(event: Event): Promise<void> | undefined {
    try {
      const result = this.#handler(event) as PromiseLike<unknown> | undefined;
      if (typeof result?.then !== 'function') return undefined;
      return Promise.resolve(result).then(
        () => {},
        (error) => this.#blame(event, error),
      );
    } catch (error) {
      this.#blame(event, error);
      return undefined;
    }
  }

  #blame({ type, object }: Event, error: unknown): void {
    const { problems, resource } = this.#host;
    problems.add(formatKey(object.metadata), `a handler threw on "${type}"`, withoutSecrets(error, resource));
  }
}
