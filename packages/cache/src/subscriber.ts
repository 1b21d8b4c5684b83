import type { KubeObject, Resource } from '@keelson/client';
import { createPacer, formatKey, withoutSecrets } from '@keelson/client/internal';
import { abortable, repeat, type Clock } from '@keelson/lifecycle';
import { abortError, defer, type Deferred } from '@keelson/lifecycle/internal';
import { Backlog, type Event } from './backlog.js';
import type { InformerHandler, SubscribeOptions } from './informer.js';
import type { Problems } from './problems.js';

/** Until it has taken its snapshot, events are of no use to it. After that, its handler runs only while the informer can be read. */
type State = 'new' | 'live' | 'suspended' | 'finishing' | 'closed';

export interface SubscriberHost {
  readonly clock: Clock;
  readonly resource: Resource;
  readonly problems: Problems;
  /** Every object as the watch last delivered it. */
  snapshot(): KubeObject[];
  /** One of them, or nothing while a relist's events are still going out. */
  latest(object: KubeObject): KubeObject | undefined;
}

export interface SubscriberOptions extends SubscribeOptions<KubeObject> {
  /** Which of the objects that are there at first it gets. @defaultValue all */
  initially?(object: KubeObject): boolean;
}

/** Feeds one handler at its own pace: the objects that were there, then changes, and resyncs when there are none. */
export class Subscriber {
  synced = false;
  readonly #handler: InformerHandler<KubeObject>;
  readonly #options: SubscriberOptions;
  readonly #host: SubscriberHost;
  readonly #backlog = new Backlog();
  readonly #outcome = defer();
  /** Both are kept last to first, to be taken from the end. */
  #initial: KubeObject[] = [];
  #resync: KubeObject[] = [];
  /** How many objects it must still see to count as synced, once the informer has. */
  #owed: number | undefined;
  #busy = false;
  #state: State = 'new';
  #flushed: Deferred | undefined;
  #cancelResync: (() => void) | undefined;

  constructor(handler: InformerHandler<KubeObject>, options: SubscriberOptions, host: SubscriberHost) {
    this.#handler = handler;
    this.#options = options;
    this.#host = host;
  }

  get isBusy(): boolean {
    return this.#busy;
  }

  get begun(): boolean {
    return this.#state !== 'new';
  }

  push(key: string, event: Event): void {
    if (this.#state === 'new' || this.#state === 'closed') return;
    if (this.#busy || this.#state !== 'live') return this.#backlog.add(key, event);
    const handling = this.#deliver(event);
    if (handling) this.#wake(handling);
  }

  /** The informer has synced. Resolves when the handler has caught up, or has shown that it takes its time. */
  resume(): Promise<void> {
    const { resyncMs, initially = () => true } = this.#options;
    if (this.#state === 'closed') return Promise.resolve();
    if (this.#state === 'new') this.#initial = this.#host.snapshot().filter(initially).reverse();
    this.#state = 'live';
    this.#owed ??= this.#initial.length;
    if (resyncMs) this.#cancelResync ??= repeat(resyncMs, () => this.#beginResync(), this.#host.clock);
    if (this.#busy) return Promise.resolve();
    this.#flushed = defer();
    this.#wake();
    return this.#flushed.promise;
  }

  suspend(): void {
    if (this.#state === 'live') this.#state = 'suspended';
    this.#cancelResync?.();
    this.#cancelResync = undefined;
    this.#resync = [];
  }

  finish(): void {
    if (this.#state !== 'suspended') return this.close();
    this.#state = 'finishing';
    if (!this.#busy) this.#wake();
  }

  close(): void {
    this.#state = 'closed';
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
    for (let events; (this.#state === 'live' || this.#state === 'finishing') && (events = this.#next());) {
      for (const event of events) {
        const handling = this.#deliver(event);
        if (!handling) continue;
        this.#flushed?.resolve();
        await handling;
      }
      this.#checkSynced();
      if (pacer.due()) await pacer.rest();
    }
    this.#busy = false;
    this.#flushed?.resolve();
    if (this.#state === 'finishing') this.close();
  }

  #next(): Event[] | undefined {
    const initial = this.#initial.pop();
    const events = initial ? [{ type: 'added' as const, object: initial }] : this.#backlog.take();
    if (events && this.#owed) this.#owed--;
    if (events || this.#resync.length === 0) return events;
    const object = this.#host.latest(this.#resync.pop()!);
    return object ? [{ type: 'resync', object }] : [];
  }

  #checkSynced(): void {
    if (this.synced || this.#state === 'closed' || this.#owed !== 0) return;
    this.synced = true;
    this.#outcome.resolve();
  }

  /** Returns a promise, which never rejects, only if the handler did. */
  #deliver(event: Event): Promise<void> | undefined {
    if (this.#state === 'closed') return undefined;
    try {
      const returned = event.type === 'left' ? this.#options.onLeft?.(event.object) : this.#handler(event);
      const result = returned as PromiseLike<unknown> | undefined;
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
