import { isInvalid, isTerminating } from '../objects.js';
import { title, type Flag, type Rule } from './rule.js';
import type { State } from './state.js';
import { workOwed } from './work.js';

/** Three times the longest back-off of a watch. */
export const STALL_MS = 30_000;

export interface LivenessRule extends Rule {
  /** Whether the leader owes any work that has not yet been flagged. */
  isWaiting(): boolean;
}

/**
 * A leader does what it owes within its own term. A new leader reconciles everything, so judging only the end would hide
 * a lost wake-up. The clock is the Lease's `renewTime`, which runs only while the leader does.
 */
export function livenessRule(state: State, flag: Flag): LivenessRule {
  /** Since when each piece of work has been owed in this term. Once flagged, it is due never. */
  let owedSince = new Map<string, number>();

  return {
    isWaiting: () => [...owedSince.values()].some(Number.isFinite),

    onWrite() {
      const now = Date.parse(state.lastHeld?.spec?.renewTime ?? '');
      if (state.termBegan) owedSince.clear();
      owedSince = new Map(workOwed(state).map(({ what }) => [what, owedSince.get(what) ?? now]));
      for (const [what, since] of owedSince) {
        if (!(now - since >= STALL_MS)) continue;
        flag('stalled', `for ${STALL_MS / 1_000} s of one term, ${what}`);
        owedSince.set(what, Infinity);
      }
    },

    /** By then the workload has lifted its finalizers and made room, so no claim has a reason to wait. */
    onEnd() {
      const owed = workOwed(state);
      for (const { rule, what } of owed) flag(rule, what);
      for (const claim of state.all('claim')) {
        const name = title('claim', claim);
        if (owed.some(({ what }) => what.startsWith(name))) continue;
        if (isTerminating(claim)) flag('left behind', `${name} is still terminating`);
        else if (!claim.status?.address && !isInvalid(claim)) flag('not served', `${name} has no address`);
      }
    },
  };
}
