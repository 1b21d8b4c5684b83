import { FOREIGN_FINALIZER, hasFinalizer, isTerminating, LET_GO, OPERATOR_FINALIZER } from '../objects.js';
import { title, type Flag, type Rule } from './rule.js';
import type { State } from './state.js';

/** The operator's finalizer is on a claim from before its address until its ConfigMap has gone. It touches no other. */
export function finalizerRule(state: State, flag: Flag): Rule {
  return {
    onWrite({ kind, deleted, object: claim }, previous) {
      if (kind !== 'claim' || !previous) return;
      const wrong = (what: string) => flag('wrong finalizer', `${title('claim', claim)} ${what}`);
      // The write that lifts the last finalizer shows as a deletion of the version before it.
      const lost = (name: string) => hasFinalizer(previous, name) && (deleted || !hasFinalizer(claim, name));

      if (claim.status?.address && !previous.status?.address && !hasFinalizer(claim, OPERATOR_FINALIZER)) {
        wrong('got its address before its finalizer');
      }
      if (lost(OPERATOR_FINALIZER)) {
        if (!deleted && !isTerminating(claim)) wrong('lost its finalizer while it lives');
        else if (state.isServed(claim)) wrong('lost its finalizer while its ConfigMap exists');
      }
      if (lost(FOREIGN_FINALIZER) && !claim.metadata.annotations?.[LET_GO]) wrong("lost someone else's finalizer");
    },
  };
}
