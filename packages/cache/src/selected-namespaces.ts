import type { KubeObject } from '@keelson/client';
import { whenAborted } from '@keelson/lifecycle';
import { Instances } from '@keelson/lifecycle/internal';
import type { Goal, HoldUp } from './hold-up.js';
import type { InformerEvent } from './informer.js';

export interface NamespaceListener {
  onJoin?(namespace: string): void;
  /** The namespace's objects stay readable, in every informer, until each of these has resolved. */
  onLeaving?(namespace: string): Promise<void>;
  onDrop?(namespace: string): void;
  /** The answer of `holdUp` may have changed. */
  onChange?(): void;
}

/** The namespaces that one label selector matches. All informers that name it share them, so they join and leave together. */
export class SelectedNamespaces {
  /** That of the informer of Namespaces. */
  readonly holdUp: (goal: Goal) => HoldUp | undefined;
  readonly #members = new Map<string, 'joined' | 'leaving'>();
  readonly #instances = new Instances<string>();
  readonly #listeners = new Set<NamespaceListener>();

  constructor(holdUp: (goal: Goal) => HoldUp | undefined) {
    this.holdUp = holdUp;
  }

  get names(): Iterable<string> {
    return this.#members.keys();
  }

  stateOf(namespace: string): 'joined' | 'leaving' | undefined {
    return this.#members.get(namespace);
  }

  /** Returns the undo. */
  listen(listener: NamespaceListener): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** A terminating namespace still matches, so its objects can be cleaned up until it is gone. */
  readonly hear = ({ type, object: { metadata } }: InformerEvent<KubeObject>): void => {
    if (type === 'deleted') void this.#instances.leave(metadata.name);
    else this.#instances.join(metadata.name, (leaving) => this.#live(metadata.name, leaving));
  };

  readonly changed = (): void => this.#listeners.forEach((listener) => listener.onChange?.());

  async #live(namespace: string, leaving: AbortSignal): Promise<void> {
    this.#members.set(namespace, 'joined');
    for (const listener of [...this.#listeners]) listener.onJoin?.(namespace);
    await whenAborted(leaving);
    this.#members.set(namespace, 'leaving');
    await Promise.all([...this.#listeners].map(async (listener) => listener.onLeaving?.(namespace)));
    this.#members.delete(namespace);
    for (const listener of [...this.#listeners]) listener.onDrop?.(namespace);
  }
}
