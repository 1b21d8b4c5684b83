import { hasFinalizer, isInvalid, isTerminating, OPERATOR_FINALIZER, readyOf, type Stored } from '../objects.js';
import { title, type Violation } from './rule.js';
import type { State } from './state.js';

/** Something that the operator can do, and has not done. */
export interface Work {
  /** What it counts as if the history ends so. */
  readonly rule: Violation['rule'];
  /** Stays the same for as long as the work is owed. */
  readonly what: string;
}

/** All that a leader owes in this state, if no user does anything more. */
export function workOwed(state: State): Work[] {
  const orphans = state.all('configMap').filter((configMap) => !state.claimOf(configMap));
  return [
    ...state.all('claim').flatMap((claim) => owedToClaim(state, claim) ?? []),
    ...state.all('pool').flatMap((pool) => owedToPool(state, pool) ?? []),
    ...orphans.map((orphan): Work => ({ rule: 'left behind', what: `${title('ConfigMap', orphan)} has no claim` })),
  ];
}

function owedToClaim(state: State, claim: Stored): Work | undefined {
  const owed = (rule: Work['rule'], what: string) => ({ rule, what: `${title('claim', claim)} ${what}` });
  const address = claim.status?.address;
  if (isTerminating(claim)) {
    return hasFinalizer(claim, OPERATOR_FINALIZER) ? owed('left behind', 'is still terminating') : undefined;
  }
  if (isInvalid(claim)) return undefined;
  if (!address && hasRoom(state, claim.spec?.pool))
    return owed('not served', 'has no address, though its pool has room');
  if (address && !state.isServed(claim)) return owed('not served', `has no ConfigMap with ${address}`);
  const ready = address ? 'True' : 'False';
  return says(claim, ready) ? undefined : owed('wrong condition', `lacks Ready=${ready} for its generation`);
}

function owedToPool(state: State, pool: Stored): Work | undefined {
  const holders = state.all('claim').filter(({ spec, status }) => spec?.pool === pool.metadata.name && status?.address);
  if (pool.status?.allocated === holders.length && says(pool, 'True')) return undefined;
  return {
    rule: 'wrong condition',
    what: `${title('pool', pool)} does not say Ready, with ${holders.length} allocated`,
  };
}

function says(object: Stored, status: string): boolean {
  const ready = readyOf(object);
  return ready?.status === status && ready.observedGeneration === object.metadata.generation;
}

/**
 * An address stays reserved for a claim whose write failed, until that claim has gone. If the claim is then deleted or made
 * invalid, no write ever shows which address it was, so each such claim may account for one that looks free.
 */
function hasRoom(state: State, pool: string | undefined): boolean {
  const claims = state.all('claim');
  const held = new Set(claims.map(({ status }) => status?.address));
  const free = state.addressesIn(pool).filter((address) => !held.has(address));
  const mayReserve = claims.filter((claim) => {
    if (claim.status?.address) return false;
    const wasReconciled = isTerminating(claim) || (isInvalid(claim) && hasFinalizer(claim, OPERATOR_FINALIZER));
    const own = claim.spec?.pool;
    return wasReconciled && (!own || state.addressesIn(own).some((address) => free.includes(address)));
  });
  return free.length > mayReserve.length;
}
