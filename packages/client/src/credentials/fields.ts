import { ConfigError } from './errors.js';

/**
 * Typed access to one mapping of a kubeconfig. As in Go, null and the empty string mean "not set".
 * Errors name the field and never its value.
 */
export class Fields {
  readonly origin: string;
  readonly #values: Record<string, unknown>;

  constructor(value: unknown, origin: string) {
    this.origin = origin;
    if (value != null && (typeof value !== 'object' || Array.isArray(value))) {
      throw this.error(`expected a mapping of fields, found ${Array.isArray(value) ? 'a list' : `a ${typeof value}`}`);
    }
    this.#values = (value ?? {}) as Record<string, unknown>;
  }

  error(problem: string): ConfigError {
    return new ConfigError(`${this.origin}: ${problem}`);
  }

  keys(): string[] {
    return Object.keys(this.#values);
  }

  raw(key: string): unknown {
    return this.#values[key] ?? undefined;
  }

  string(key: string): string | undefined {
    const value = this.raw(key) ?? '';
    if (typeof value !== 'string') throw this.error(`"${key}" must be a string: put its value in quotes`);
    return value || undefined;
  }

  boolean(key: string): boolean {
    const value = this.raw(key) ?? false;
    if (typeof value !== 'boolean') throw this.error(`"${key}" must be true or false, without quotes`);
    return value;
  }

  base64(key: string): Buffer | undefined {
    const text = this.string(key);
    if (text === undefined) return undefined;
    if (!/^[\w+/=\s]*$/.test(text)) throw this.error(`"${key}" is not base64`);
    return Buffer.from(text, 'base64');
  }

  strings(key: string): string[] {
    return this.#list(key).map((item) => {
      if (typeof item !== 'string') throw this.error(`every item of "${key}" must be a string: put it in quotes`);
      return item;
    });
  }

  mapping(key: string): Fields | undefined {
    return this.raw(key) === undefined ? undefined : new Fields(this.raw(key), `${this.origin}, ${key}`);
  }

  mappings(key: string): Fields[] {
    return this.#list(key).map((item, index) => new Fields(item, `${this.origin}, ${key}[${index}]`));
  }

  #list(key: string): unknown[] {
    const value = this.raw(key) ?? [];
    if (!Array.isArray(value)) throw this.error(`"${key}" must be a list`);
    return value as unknown[];
  }
}
