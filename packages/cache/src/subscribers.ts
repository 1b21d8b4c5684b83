import type { KubeObject } from '@keelson/client';
import type { InformerHandler } from './informer.js';
import type { Emit } from './mirror.js';
import { Subscriber, type SubscriberHost } from './subscriber.js';

/** The handlers of one informer. */
export class Subscribers {
  /** Replaced, never changed, so that an event goes only to those who were there when it happened. */
  #all: readonly Subscriber[] = [];
  readonly #host: SubscriberHost;
  #batches = 0;
  #live = false;

  constructor(host: SubscriberHost) {
    this.#host = { ...host, settled: (object) => (this.#batches > 0 ? undefined : host.settled(object)) };
  }

  get size(): number {
    return this.#all.length;
  }

  add(handler: InformerHandler<KubeObject>, resyncMs: number | undefined): [Subscriber, unsubscribe: () => void] {
    const subscriber = new Subscriber(handler, resyncMs, this.#host);
    this.#all = [...this.#all, subscriber];
    if (this.#live) void subscriber.resume();
    const unsubscribe = () => {
      subscriber.close();
      this.#all = this.#all.filter((other) => other !== subscriber);
    };
    return [subscriber, unsubscribe];
  }

  readonly emit: Emit = (key, event) => {
    for (const subscriber of this.#all) subscriber.push(key, event);
  };

  readonly batch = async (dispatch: (emit: Emit) => Promise<void>): Promise<void> => {
    const present = this.#all.filter(({ begun }) => begun);
    if (present.length === 0) return;
    this.#batches++;
    await dispatch((key, event) => present.forEach((subscriber) => subscriber.push(key, event)));
    this.#batches--;
  };

  /** Resolves when the synchronous handlers have seen every object. The others are not waited for. */
  async resume(): Promise<void> {
    this.#live = true;
    await Promise.all(this.#all.map((subscriber) => subscriber.resume()));
  }

  suspend(): void {
    this.#live = false;
    for (const subscriber of this.#all) subscriber.suspend();
  }

  close(): void {
    for (const subscriber of this.#all) subscriber.close();
    this.#all = [];
  }
}
