import type { ControllerView } from '@keelson/cache/internal';

/** Whether the keys of a namespace may run now, must wait, or are no longer this controller's. */
export type Admission = 'run' | 'wait' | 'drop';

const MAX_LISTED = 20;

/** The namespace of a key, which that of a cluster-scoped object lacks. */
export const namespaceOf = (key: string): string | undefined =>
  key.includes('/') ? key.slice(0, key.indexOf('/')) : undefined;

/** Holds a key back while its namespace is not current in one of the controller's informers. */
export class NamespaceGate {
  readonly #views: readonly ControllerView[];
  readonly #inTerm: boolean;
  #shown: { readonly cause: Error; readonly error: Error } | undefined;

  /** The first view is that of the controller's own kind. Only a leader's work has to wait for a catch-up. */
  constructor(views: readonly ControllerView[], { inTerm }: { readonly inTerm: boolean }) {
    this.#views = views;
    this.#inTerm = inTerm;
  }

  admit(namespace: string | undefined): Admission {
    if (this.#views[0]!.stateOf(namespace) === 'unwatched') return 'drop';
    return this.#views.some((view) => this.#holds(view, namespace)) ? 'wait' : 'run';
  }

  /** Why the keys of some namespace wait, if it is more than a moment. */
  get trouble(): Error | undefined {
    const [first] = this.#troubles();
    if (!first) return undefined;
    const [namespace, cause] = first;
    if (this.#shown?.cause !== cause) {
      this.#shown = { cause, error: new Error(`work in "${namespace}" is held up: ${cause.message}`, { cause }) };
    }
    return this.#shown.error;
  }

  list(): { name: string; message: string }[] {
    const listed = new Map<string, string>();
    for (const [name, { message }] of this.#troubles()) {
      if (!listed.has(name) && listed.set(name, message).size === MAX_LISTED) break;
    }
    return [...listed].map(([name, message]) => ({ name, message }));
  }

  *#troubles(): Generator<[string, Error]> {
    for (const view of this.#views) {
      for (const { namespace, trouble } of view.troubled) {
        if (namespace && trouble && this.#holds(view, namespace)) yield [namespace, trouble];
      }
    }
  }

  #holds(view: ControllerView, namespace: string | undefined): boolean {
    const state = view.stateOf(namespace);
    return state === 'syncing' || state === 'leaving' || (state === 'behind' && this.#inTerm);
  }
}
