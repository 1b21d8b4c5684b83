import type { Flag, Rule } from './rule.js';

/** A replica rides out every fault. It ends only when it is told to, and after a SIGTERM with exit code 0. */
export function exitRule(flag: Flag): Rule {
  return {
    onNote(note) {
      if (note.kind !== 'exit') return;
      const { replica, asked, hung, ending, lastWords } = note;
      if (hung) return flag('wrong exit', `${replica} hung on SIGTERM`);
      if ((asked === 'SIGTERM' && ending === 0) || (asked === 'SIGKILL' && ending === 'SIGKILL')) return;
      const how = typeof ending === 'number' ? `exit code ${ending}` : ending;
      flag('wrong exit', `${replica} ended with ${how} ${asked ? `on ${asked}` : 'unasked'} (${lastWords})`);
    },
  };
}
