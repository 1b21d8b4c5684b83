import { ConflictError, Secret, type Client, type ObjectKey } from '@keelson/client';
import type { Logger } from '@keelson/lifecycle';
import { toError } from '@keelson/lifecycle/internal';
import { fromSecretData, toSecretData, type Authorities } from './authorities.js';

const MAX_ATTEMPTS = 5;

/** The Secret through which the replicas agree. */
export class AuthorityStore {
  readonly #key: ObjectKey;
  readonly #log: Logger;
  #known: Authorities | undefined;

  constructor(key: ObjectKey, log: Logger) {
    this.#key = key;
    this.#log = log;
  }

  /**
   * Stores what `change` makes of the Secret's content, unless another replica wrote first: then it starts over from
   * that. A Secret that was deleted or damaged gets back what this replica last saw, which the others are serving.
   */
  async update(client: Client, change: (current?: Authorities) => Promise<Authorities>): Promise<Authorities> {
    for (let attempt = 1; ; attempt++) {
      // RBAC can limit an apply that creates to one name, but not a plain create.
      const secret = (await client.find(Secret, this.#key)) ?? (await client.apply(Secret, { metadata: this.#key }));
      const stored = this.#decode(secret);
      const wanted = await change(stored ?? this.#known);
      try {
        if (wanted !== stored) {
          const metadata = { resourceVersion: secret.metadata.resourceVersion };
          await client.patch(Secret, this.#key, { metadata, data: toSecretData(wanted) });
        }
        return (this.#known = wanted);
      } catch (error) {
        if (!(error instanceof ConflictError) || attempt === MAX_ATTEMPTS) throw error;
      }
    }
  }

  #decode({ data }: Secret): Authorities | undefined {
    try {
      return data && fromSecretData(data);
    } catch (error) {
      this.#log.warn(`the Secret ${this.#key.name} is damaged, and will be rewritten: ${toError(error).message}`);
      return undefined;
    }
  }
}
