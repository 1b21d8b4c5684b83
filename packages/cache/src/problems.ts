import type { Telemetry } from '@keelson/lifecycle';
import { createLogLimit, describeError } from '@keelson/lifecycle/internal';

const MAX_LISTED = 20;

/**
 * Objects that a schema, transform, indexer or handler could not take. Each is kept until it changes or goes, so the
 * informer cannot look healthy while one is left, and the number of objects bounds them.
 */
export class Problems {
  readonly #messages = new Map<string, string>();
  readonly #log: (key: string, message: string, cause: Error | undefined) => void;
  readonly #onChange: () => void;
  #summary: { readonly key: string; readonly error: Error } | undefined;

  constructor(component: string, { log, clock }: Telemetry, onChange: () => void) {
    const limit = createLogLimit(clock);
    this.#onChange = onChange;
    this.#log = (key, message, cause) => {
      const fields = limit();
      if (!fields) return;
      log.error(
        { ...fields, component, key, err: new Error(message, { cause }) },
        `${component} could not handle ${key}`,
      );
    };
  }

  /** The oldest, which stands for them all in the informer's state. */
  get summary(): Error | undefined {
    const [oldest] = this.#summary ? [] : this.#messages;
    if (oldest) this.#summary = { key: oldest[0], error: Object.assign(new Error(oldest[1]), { reason: 'BadObject' }) };
    return this.#summary?.error;
  }

  list(): { key: string; attempts: number; message: string }[] {
    const listed = [];
    for (const [key, message] of this.#messages) if (listed.push({ key, attempts: 1, message }) === MAX_LISTED) break;
    return listed;
  }

  add(key: string, what: string, cause?: Error): void {
    const message = cause ? `${key}: ${what}: ${describeError(cause)}` : `${key}: ${what}`;
    if (this.#messages.get(key) === message) return;
    this.#messages.set(key, message);
    this.#log(key, message, cause);
    this.#changed(key);
  }

  /** Returns whether there was one. */
  clear(key: string): boolean {
    const cleared = this.#messages.size > 0 && this.#messages.delete(key);
    if (cleared) this.#changed(key);
    return cleared;
  }

  /** Forgets those whose object no longer exists, as no event will come to clear them. */
  prune(exists: (key: string) => boolean): void {
    for (const key of this.#messages.keys()) if (!exists(key)) this.clear(key);
  }

  #changed(key: string): void {
    if (this.#summary && this.#summary.key !== key) return;
    this.#summary = undefined;
    this.#onChange();
  }
}
