import { onAbort } from '@keelson/lifecycle';

/** One of the stretches of time in each of which a checkpoint comes again, such as a term of leadership. */
export interface Period {
  readonly number: number;
  /** Aborts when it ends. */
  readonly signal: AbortSignal;
}

/** The result of a hook. At a checkpoint whose context has a `term`, there is one for each term. */
export type Provided<Value, Context> = Context extends { readonly term: infer Term }
  ? { get(term: Term): Value }
  : { get(): Value };

/** Keeps a hook's result, and never lets one be read outside the term that it was built for. */
export class ValueKeeper<Value> {
  readonly #label: string;
  readonly #perTerm: boolean;
  readonly #values = new Map<Period | undefined, Value>();
  #unlisten: (() => void) | undefined;

  constructor(checkpoint: string, hook: string, perTerm: boolean) {
    this.#label = `"${hook}" (provided at ${checkpoint})`;
    this.#perTerm = perTerm;
  }

  set(given: Period | undefined, value: Value): void {
    const term = this.#perTerm ? given : undefined;
    this.clear();
    this.#values.set(term, value);
    if (term) this.#unlisten = onAbort(term.signal, () => this.clear());
  }

  clear(): void {
    this.#values.clear();
    this.#unlisten?.();
  }

  get(given?: Period): Value {
    const term = this.#perTerm ? given : undefined;
    if (this.#perTerm && !term?.signal) throw new TypeError(`${this.#label} is built in each term: call get(term)`);
    if (term?.signal.aborted) throw new Error(`${this.#label} is gone: term ${term.number} has ended`);
    if (!this.#values.has(term)) throw new Error(`${this.#label} has not been built yet: its hook has not passed`);
    return this.#values.get(term) as Value;
  }
}
