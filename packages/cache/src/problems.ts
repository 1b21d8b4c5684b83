import type { Telemetry } from '@keelson/lifecycle';
import { createLogLimit, toError } from '@keelson/lifecycle/internal';

const MAX_OBJECTS = 100;

/** Objects that a schema, transform, indexer or handler could not take. Each is listed until it changes or goes. */
export class Problems {
  readonly #byKey = new Map<string, Error>();
  readonly #log: (key: string, error: Error) => void;
  readonly #onChange: () => void;

  constructor(component: string, { log, clock }: Telemetry, onChange: () => void) {
    const limit = createLogLimit(clock);
    this.#onChange = onChange;
    this.#log = (key, err) => {
      const fields = limit();
      if (fields) log.error({ ...fields, component, key, err }, `${component} could not handle ${key}`);
    };
  }

  /** The latest, which stands for them all in the informer's state. */
  get summary(): Error | undefined {
    return [...this.#byKey.values()].at(-1);
  }

  list(): { key: string; attempts: number; message: string }[] {
    return [...this.#byKey].slice(-20).map(([key, { message }]) => ({ key, attempts: 1, message }));
  }

  add(key: string, what: string, thrown: unknown): void {
    const error = new Error(`${key}: ${what}: ${toError(thrown).message}`, { cause: thrown });
    if (this.#byKey.get(key)?.message === error.message) return;
    this.#byKey.delete(key);
    this.#byKey.set(key, Object.assign(error, { reason: 'BadObject' }));
    if (this.#byKey.size > MAX_OBJECTS) this.#byKey.delete(this.#byKey.keys().next().value!);
    this.#log(key, error);
    this.#onChange();
  }

  /** Returns whether there was one. */
  clear(key: string): boolean {
    const cleared = this.#byKey.size > 0 && this.#byKey.delete(key);
    if (cleared) this.#onChange();
    return cleared;
  }

  /** Forgets those whose object no longer exists, as no event will come to clear them. */
  prune(exists: (key: string) => boolean): void {
    for (const key of this.#byKey.keys()) if (!exists(key)) this.clear(key);
  }
}
