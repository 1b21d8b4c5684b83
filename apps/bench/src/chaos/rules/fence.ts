import type { Flag, Rule } from './rule.js';

/**
 * Once a term is at work, the server admits no write of an earlier one. There is one excuse: from the deletion of the
 * policy's last binding until its own restart, an API server judges by a frozen copy of the Lease, whatever is installed.
 * The leader's status must then say so.
 */
export function fenceRule(flag: Flag): Rule {
  let isFrozen = false;
  return {
    onNote(note) {
      if (note.kind === 'fence deleted') isFrozen = true;
      if (note.kind === 'API server restarted') isFrozen = false;
      if (note.kind !== 'late write' || note.outcome !== 'admitted' || !note.successorAtWork) return;
      const what = `${note.request}, from ${note.term === undefined ? 'no term' : `term ${note.term}`}, was admitted`;
      if (!isFrozen) flag('not fenced', `${what} while a later term was at work`);
      else if (note.shownAsFenced)
        flag('not fenced', `${what} after a reinstall, and the leader's status does not warn of it`);
    },
  };
}
