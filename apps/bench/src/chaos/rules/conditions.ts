import { readyOf, type Condition, type Stored } from '../objects.js';
import { title, type Flag, type Rule } from './rule.js';
import type { State } from './state.js';

const spell = (ready: Condition | undefined) =>
  ready ? `Ready=${ready.status} (${ready.reason})` : 'no Ready condition';

/**
 * Each `Ready` condition is true when it is written. Every pool exists and is valid, and nobody else makes ConfigMaps, so
 * only a full pool can keep a claim waiting. A leader may learn late that one has room, so that is left to liveness.
 */
export function conditionRule(state: State, flag: Flag): Rule {
  function faultOfClaim(claim: Stored, ready: string): string | undefined {
    if (ready === 'Ready=True (Allocated)') return state.isServed(claim) ? undefined : 'lacks its address or ConfigMap';
    if (ready === 'Ready=False (PoolExhausted)') return claim.status?.address ? 'has an address' : undefined;
    return 'nothing in the run gives cause for that';
  }
  const faultOfPool = (ready: string) => (ready === 'Ready=True (Serving)' ? undefined : 'is valid');

  return {
    onWrite({ kind, deleted, object }, previous) {
      if (deleted || (kind !== 'claim' && kind !== 'pool')) return;
      const name = title(kind, object);
      const ready = spell(readyOf(object));
      const observed = readyOf(object)?.observedGeneration ?? 0;
      if (ready !== spell(readyOf(previous))) {
        const fault = kind === 'claim' ? faultOfClaim(object, ready) : faultOfPool(ready);
        if (fault) return flag('wrong condition', `${name} got ${ready}, but ${fault}`);
      }
      const [least, most] = [readyOf(previous)?.observedGeneration ?? 0, object.metadata.generation ?? 0];
      if (observed < least || (observed > least && observed > most)) {
        flag(
          'wrong condition',
          `${name} is at generation ${most}, and its Ready went from naming ${least} to ${observed}`,
        );
      }
    },
  };
}
