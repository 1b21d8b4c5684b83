import { ownerOf, type Change, type Kind, type Stored } from '../objects.js';
import type { Pool } from '../pools.js';

export type Pools = readonly Pick<Pool, 'name' | 'addresses'>[];

/** What exists after the writes so far. */
export class State {
  /** The Lease as it last was while it had a holder. It outlasts a release and a deletion. */
  lastHeld: Stored | undefined;
  /** Whether the latest write began a term. */
  termBegan = false;
  readonly #pools: Pools;
  readonly #objects: Record<Kind, Map<string, Stored>> = {
    pool: new Map(),
    claim: new Map(),
    configMap: new Map(),
    lease: new Map(),
  };

  constructor(pools: Pools) {
    this.#pools = pools;
  }

  /** Returns the version that the change replaces. */
  apply({ kind, deleted, object }: Change): Stored | undefined {
    const objects = this.#objects[kind];
    const previous = objects.get(object.metadata.uid);
    if (deleted) objects.delete(object.metadata.uid);
    else objects.set(object.metadata.uid, object);
    const isHeld = kind === 'lease' && !deleted && Boolean(object.spec?.holderIdentity);
    this.termBegan = isHeld && termOf(object) !== termOf(previous);
    if (isHeld) this.lastHeld = object;
    return previous;
  }

  all(kind: Kind): Stored[] {
    return [...this.#objects[kind].values()];
  }

  claimOf(configMap: Stored): Stored | undefined {
    return this.#objects.claim.get(ownerOf(configMap) ?? '');
  }

  /** Whether the claim has an address, and a ConfigMap that shows it. */
  isServed({ metadata, status }: Stored): boolean {
    const shows = (map: Stored) => ownerOf(map) === metadata.uid && map.data?.address === status?.address;
    return status?.address !== undefined && this.all('configMap').some(shows);
  }

  addressesIn(pool: string | undefined): readonly string[] {
    return this.#pools.find(({ name }) => name === pool)?.addresses ?? [];
  }
}

/** What a renewal leaves alone. The number would not do, since it is itself under test. */
function termOf(lease: Stored | undefined): string {
  const { holderIdentity, acquireTime, leaseTransitions } = lease?.spec ?? {};
  return [holderIdentity, acquireTime, leaseTransitions].join();
}
