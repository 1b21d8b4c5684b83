import type { KubeObject } from '@keelson/client';
import { createPacer, formatKey } from '@keelson/client/internal';
import type { Event } from './backlog.js';
import type { InformerHandler } from './informer.js';
import type { Objects } from './objects.js';
import { lastShown } from './omitted.js';
import { Subscriber, type SubscriberHost, type SubscriberOptions } from './subscriber.js';

export type Emit = (key: string, event: Event) => void;

/** The handlers of one informer. */
export class Subscribers {
  /** Replaced, never changed, so that an event goes only to those who were there when it happened. */
  #all: readonly Subscriber[] = [];
  readonly #host: SubscriberHost;
  #batches = 0;
  #live = false;

  constructor(host: SubscriberHost) {
    this.#host = { ...host, latest: (object) => (this.#batches > 0 ? undefined : host.latest(object)) };
  }

  /** Whether some handler has yet to finish with an event. */
  get isBusy(): boolean {
    return this.#batches > 0 || this.#all.some((subscriber) => subscriber.isBusy);
  }

  get size(): number {
    return this.#all.length;
  }

  add(handler: InformerHandler<KubeObject>, options: SubscriberOptions): [Subscriber, unsubscribe: () => void] {
    const subscriber = new Subscriber(handler, options, this.#host);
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

  /** These objects are no longer watched. */
  leave(objects: Objects): Promise<void> {
    return this.batch(async (emit) => {
      const pacer = createPacer();
      for (const stored of objects.all()) {
        const object = lastShown(stored);
        if (object) emit(formatKey(object.metadata), { type: 'left', object });
        if (pacer.due()) await pacer.rest();
      }
    });
  }

  /** Resolves when the synchronous handlers have seen every object. The others are not waited for. */
  async resume(): Promise<void> {
    this.#live = true;
    await Promise.all(this.#all.map((subscriber) => subscriber.resume()));
  }

  suspend(): void {
    this.#live = false;
    for (const subscriber of this.#all) subscriber.suspend();
  }

  /** Lets each handler have the events that are waiting for it, and then closes it. */
  finish(): void {
    for (const subscriber of this.#all) subscriber.finish();
    this.#all = [];
  }

  close(): void {
    for (const subscriber of this.#all) subscriber.close();
    this.#all = [];
  }
}
