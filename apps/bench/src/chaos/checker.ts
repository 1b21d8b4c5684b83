import { isImpatient, isTerminating, ownerOf, type Change, type Stored } from './objects.js';
import type { Pool } from './pools.js';

export interface Violation {
  readonly rule: 'held twice' | 'changed' | 'outside its pool' | 'wrong ConfigMap' | 'not served' | 'left behind';
  readonly message: string;
}

/** A claim or ConfigMap that shows an address, on behalf of the claim whose uid is `holder`. */
interface Showing {
  readonly address: string;
  readonly holder: string;
  readonly title: string;
}

const title = (kind: string, { metadata }: Stored) => `${kind} ${metadata.name} (${metadata.uid})`;

/** Judges a history, one write at a time. It does no I/O. */
export class Checker {
  readonly violations: Violation[] = [];
  readonly counts = { claims: 0, allocations: 0, reuses: 0, leaderChanges: 0 };
  readonly #pools: readonly Pick<Pool, 'name' | 'addresses'>[];
  /** What exists now, by uid. */
  readonly #claims = new Map<string, Stored>();
  readonly #configMaps = new Map<string, Stored>();
  readonly #showings = new Map<string, Showing>();
  /** The claims that exist, and have had a ConfigMap with their address. */
  readonly #served = new Set<string>();
  readonly #everUsed = new Set<string>();
  #revision = 0;
  #leader: { identity: string; term: number | undefined } | undefined;

  constructor(pools: readonly Pick<Pool, 'name' | 'addresses'>[]) {
    this.#pools = pools;
  }

  observe({ revision, kind, deleted, object }: Change): void {
    if (revision <= this.#revision) throw new Error(`revision ${revision} came after ${this.#revision}`);
    this.#revision = revision;
    if (kind === 'lease') this.#onLease(object);
    else if (deleted) this.#onDeleted(object.metadata.uid);
    else if (kind === 'claim') this.#onClaim(object);
    else this.#onConfigMap(object);
  }

  /** Judges the state in which the history ends. */
  finish(): void {
    const shown = new Set([...this.#configMaps.values()].map((map) => `${ownerOf(map)} ${map.data?.address}`));
    for (const [uid, claim] of this.#claims) {
      const name = title('claim', claim);
      const address = claim.status?.address;
      if (isTerminating(claim)) this.#flag('left behind', `${name} is still terminating`);
      else if (!address) this.#flag('not served', `${name} has no address`);
      else if (!shown.has(`${uid} ${address}`)) this.#flag('not served', `${name} has no ConfigMap with ${address}`);
    }
    for (const configMap of this.#configMaps.values()) {
      if (this.#claims.has(ownerOf(configMap) ?? '')) continue;
      this.#flag('left behind', `${title('ConfigMap', configMap)} has no claim`);
    }
  }

  /** A replica that wins again after its own term has ended is not a change of leader. */
  #onLease({ spec }: Stored): void {
    if (!spec?.holderIdentity) return;
    if (this.#leader && this.#leader.identity !== spec.holderIdentity) this.counts.leaderChanges++;
    this.#leader = { identity: spec.holderIdentity, term: spec.leaseTransitions };
  }

  #onClaim(claim: Stored): void {
    const { uid } = claim.metadata;
    if (!this.#claims.has(uid)) this.counts.claims++;
    this.#claims.set(uid, claim);
    const name = title('claim', claim);
    const address = claim.status?.address;
    if (!this.#show(uid, name, uid, address)) return;

    this.counts.allocations++;
    if (this.#everUsed.has(address)) this.counts.reuses++;
    this.#everUsed.add(address);
    const pool = this.#pools.find((pool) => pool.name === claim.spec?.pool);
    if (!pool?.addresses.includes(address)) this.#flag('outside its pool', `${name} has ${address}`);
  }

  #onConfigMap(configMap: Stored): void {
    const { uid } = configMap.metadata;
    this.#configMaps.set(uid, configMap);
    const name = title('ConfigMap', configMap);
    const owner = ownerOf(configMap) ?? uid;
    const address = configMap.data?.address;
    if (!this.#show(uid, name, owner, address)) return;

    const claim = this.#claims.get(owner);
    if (claim?.status?.address === address) return void this.#served.add(owner);
    const truth = claim ? `has ${claim.status?.address ?? 'no address'}` : 'does not exist';
    this.#flag('wrong ConfigMap', `${name} shows ${address}, but its claim ${truth}`);
  }

  #onDeleted(uid: string): void {
    const claim = this.#claims.get(uid);
    if (claim && !this.#served.has(uid) && !isImpatient(claim)) {
      this.#flag('not served', `${title('claim', claim)} went without having been served`);
    }
    for (const known of [this.#claims, this.#configMaps, this.#showings, this.#served]) known.delete(uid);
  }

  /** Records what an object shows. Returns whether that is an address, and news. */
  #show(uid: string, name: string, holder: string, address: string | undefined): address is string {
    const before = this.#showings.get(uid);
    if (before?.address === address && (!before || before.holder === holder)) return false;
    if (before && before.address !== address) {
      this.#flag('changed', `${name} went from ${before.address} to ${address ?? 'no address'}`);
    }
    this.#showings.delete(uid);
    if (address === undefined) return false;
    const rival = [...this.#showings.values()].find((other) => other.address === address && other.holder !== holder);
    if (rival) this.#flag('held twice', `${address} is in ${name} and in ${rival.title}`);
    this.#showings.set(uid, { address, holder, title: name });
    return true;
  }

  #flag(rule: Violation['rule'], what: string): void {
    const message = `${what}, at revision ${this.#revision} in term ${this.#leader?.term ?? 'none'}`;
    this.violations.push({ rule, message });
  }
}
