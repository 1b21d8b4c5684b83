import type { HookRegistry, Hooks } from './hooks.js';
import type { Period, Provided } from './provided.js';

type Declaration<Contexts> = Parameters<HookRegistry<Contexts>['provide']>;

/** Hooks of which each shard's term runs a copy. */
export class ReplicatedHooks<Contexts> {
  /** Never run: it checks each declaration. */
  readonly #declared: Hooks<Contexts>;
  readonly #hooks: {
    readonly declaration: Declaration<Contexts>;
    readonly results: WeakMap<object, Provided<unknown, { term: Period }>>;
  }[] = [];

  constructor(declared: Hooks<Contexts>) {
    this.#declared = declared;
  }

  /** It runs from the next term of each shard on. */
  provide(...declaration: Declaration<Contexts>): Provided<unknown, { term: Period }> {
    const unbuilt = this.#declared.provide(...declaration) as Provided<unknown, { term: Period }>;
    const results = new WeakMap<object, typeof unbuilt>();
    this.#hooks.push({ declaration, results });
    return { get: (term) => (results.get(term) ?? unbuilt).get(term) };
  }

  copyTo(hooks: Hooks<Contexts>, term: Period): void {
    for (const { declaration, results } of this.#hooks) {
      results.set(term, hooks.provide(...declaration) as Provided<unknown, { term: Period }>);
    }
  }
}
