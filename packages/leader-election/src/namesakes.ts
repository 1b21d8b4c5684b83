import { Lease, type Client, type ObjectKey } from '@keelson/client';
import { nameSelector } from '@keelson/client/internal';
import type { Clock } from '@keelson/lifecycle';
import { denied } from './access.js';
import { durationOf, holderOf } from './record.js';
import type { Timings } from './timings.js';

/**
 * The Leases of the same name in other namespaces. A copy of the operator on a laptop takes its namespace from a kubeconfig,
 * so without a look at these it would lead beside the deployed one.
 */
export class Namesakes {
  readonly #client: Client;
  readonly #key: Required<ObjectKey>;
  readonly #timings: Timings;
  readonly #clock: Clock;
  /** By namespace. As with its own Lease, a holder's time runs from when this replica saw the record change. */
  readonly #held = new Map<string, { holder: string; version: string; expiresAt: number }>();
  #mayList: boolean | undefined;

  constructor(client: Client, key: Required<ObjectKey>, timings: Timings, clock: Clock) {
    this.#client = client;
    this.#key = key;
    this.#timings = timings;
    this.#clock = clock;
  }

  /** Resolves with why this replica must not lead, if one is held. One that was just freed counts, as in a hand-over. */
  async objection(signal: AbortSignal): Promise<string | undefined> {
    const { name, namespace: own } = this.#key;
    const options = { signal, timeoutMs: this.#timings.requestTimeoutMs };
    const right = { verb: 'list', group: Lease.group, resource: Lease.plural, name };
    this.#mayList ??= (await denied(this.#client, [right], options)).length === 0;
    if (!this.#mayList) return undefined;

    const { items } = await this.#client.list(Lease, { fieldSelector: nameSelector(name), ...options });
    const now = this.#clock.now();
    for (const lease of items) {
      const { namespace, resourceVersion: version } = lease.metadata;
      const holder = holderOf(lease);
      if (namespace === own || !holder || this.#held.get(namespace!)?.version === version) continue;
      this.#held.set(namespace!, { holder, version, expiresAt: now + durationOf(lease, this.#timings) });
    }
    const [namespace, held] = [...this.#held].find(([, { expiresAt }]) => expiresAt > now) ?? [];
    const fix = 'set leaderElection.namespace to that one to contend for it, or to another to lead all the same';
    return held && `"${held.holder}" holds the Lease "${name}" in "${namespace}": ${fix}`;
  }
}
