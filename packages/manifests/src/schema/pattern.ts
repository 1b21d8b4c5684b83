import { USE_CEL, type Field } from './schema-error.js';

/** What JavaScript means by `\s`. In RE2 it is five ASCII characters. */
const SPACE = String.raw`\t-\r \x{a0}\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}`;
const NOT_SPACE = String.raw`\x00-\x08\x0e-\x1f!-\x{9f}\x{a1}-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}`;
const ANYTHING = String.raw`[\s\S]`;
const MAX_REPEAT = 1000;

const ESCAPE = String.raw`\\(?:u\{[\da-fA-F]+\}|u[\da-fA-F]{4}|x[\da-fA-F]{2}|[^])`;
const ATOM = String.raw`${ESCAPE}|\[(?:\\[^]|[^\]\\])*\]|\((?:\?(?:<?[=!]|<[^>]+>|[^:]*:))?|[^]`;
const TERM = String.raw`(${ATOM})((?:[*+?]|\{\d+(?:,\d*)?\})\??)?`;

export const escapeText = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/** Rewrites a JavaScript pattern for RE2, the server's engine, so that both match the same strings. */
export function toRe2({ source, flags, unicode, dotAll }: RegExp, field: Field): string {
  const refuse = (what: string, mend = USE_CEL) => field.inexpressible(`${what} in /${source}/${flags}`, mend);
  const [flag] = /[^dgsu]/.exec(flags) ?? [];
  if (flag) throw refuse(`the flag ${flag}`, 'write the pattern without it');

  function character(text: string, inClass: boolean): string {
    const [, escaped] = /^\\(.+)$/s.exec(text) ?? [];
    if (escaped === undefined) {
      if (text.length > 1 && !unicode) throw refuse('half of a character', 'add the u flag');
      return text === '[' ? '\\[' : text;
    }
    if (escaped === 's') return inClass ? SPACE : `[${SPACE}]`;
    if (escaped === 'S') return inClass ? NOT_SPACE : `[^${SPACE}]`;
    if (escaped === 'b' && inClass) return '\\x08';
    if (/^u(?!d[89a-f])[\da-f]{4}$/i.test(escaped)) return `\\x{${escaped.slice(1)}}`;
    if (escaped.startsWith('u{') && unicode) return `\\x${escaped.slice(1)}`;
    if (/^([dDwWfnrtv]|x..|[ -/:-@[-`{-~])$/.test(escaped) || (/^[bB]$/.test(escaped) && !inClass)) return text;
    throw refuse(/^[1-9k]$/.test(escaped) ? 'a back-reference' : `the escape ${text}`);
  }

  function characterClass(text: string): string {
    if (text === '[^]' || text === ANYTHING) return ANYTHING;
    if (text === '[]') return String.raw`[^\s\S]`;
    if (/\\[sS]-[^\]]|[^[^\\]-\\[dDwWsS]/.test(text)) throw refuse(`the range in ${text}`, 'escape the hyphen');
    return `[${text.slice(1, -1).replace(new RegExp(`${ESCAPE}|[^]`, 'gu'), (part) => character(part, true))}]`;
  }

  function atom(text: string): string {
    if (/^\(\?<?[=!]$/.test(text)) throw refuse('a lookahead or lookbehind');
    if (/^\(\?[^<:]/.test(text)) throw refuse('inline flags', 'write the pattern without them');
    if (text.startsWith('(?')) return '(?:';
    if (text.startsWith('[')) return characterClass(text);
    if (text === '.') return dotAll ? ANYTHING : String.raw`[^\n\r\x{2028}\x{2029}]`;
    return character(text, false);
  }

  // The largest count in each open group: RE2's limit is on the product of nested counts.
  const counts = [1];
  return source.replace(new RegExp(TERM, 'gu'), (_term, text: string, quantifier: string = '') => {
    const translated = atom(text);
    if (!unicode && matchesHalves(text) && !/^([*+]|\{[01],\})/.test(quantifier)) {
      throw refuse(`the counting of UTF-16 units by ${text}${quantifier}`, 'add the u flag, to count characters');
    }
    const times = Math.max(1, ...(quantifier.match(/\d+/g) ?? []).map(Number));
    if (text.startsWith('(')) counts.push(1);
    const count = times * (text === ')' ? counts.pop()! : 1);
    if (count > MAX_REPEAT) throw refuse(`more than ${MAX_REPEAT} repeats`, 'use + or *, and .max() for the length');
    counts.push(Math.max(counts.pop()!, count));
    return translated + quantifier;
  });
}

/** Without the u flag, such an atom takes an emoji for two characters, where the server sees one. */
function matchesHalves(atom: string): boolean {
  return /^(\.|\[|\\[DSW])/.test(atom) && new RegExp(atom).test('\ud83d');
}
