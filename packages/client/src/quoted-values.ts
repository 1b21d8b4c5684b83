export const REDACTED = '[redacted]';

/** How a validation error introduces the value that it refuses. */
const LEAD = /(?:(?:Invalid|Unsupported|Duplicate) value|Not found): /g;
/** A string, or a structure in JSON or Go syntax. Anything else is a number, a boolean, or already the explanation. */
const VALUE_START = /["{[(&]|[\w.]+[{[(]/y;
/** The empty string, and the names that the server gives in place of a value of the wrong type. */
const HARMLESS = /^"(string|integer|number|boolean|object|array|null)?"$/;

/** The other ways in which the server repeats parts of an object. */
const ECHOES: readonly (readonly [RegExp, string])[] = [
  // The diff that explains why a Pod or a claim cannot be changed.
  [/\n(?:@@ |--- |[ \u00a0]{2}[\w.&*[\]]+[{(](?=\n))[^\n]*(?:\n[-+@ \u00a0\t][^\n]*)*\n?/g, ` ${REDACTED}`],
  // A value of the wrong type in an apply, up to the next fault.
  [/, got &.*?(?=\n {2}\.|$)/gs, `, got ${REDACTED}`],
  // A part of a strategic merge patch.
  [/\bmap\[[\w$./-]+:.*?(?= does not contain declared merge key|$)/gs, REDACTED],
  [
    /parsing time "[^\n]*/g,
    `parsing time ${REDACTED}: it is not an RFC 3339 time of the precision that the field takes`,
  ],
  [/ is missing in '.*/gs, ` is missing in ${REDACTED}`],
];

/**
 * The server quotes what it refuses, at times a whole pod template with the passwords in its `env`, and errors end up in
 * logs, Events and the status. This cuts those values, and keeps the fields' names and the explanations.
 */
export function withoutQuotedValues(message: string): string {
  let result = '';
  let position = 0;
  let value: string | undefined;
  // An explanation may repeat the value, as in `must be of type uuid: "…"`.
  const keep = (text: string) => (result += value ? text.replaceAll(value, REDACTED) : text);

  for (const lead of message.matchAll(LEAD)) {
    if (lead.index < position) continue;
    const start = lead.index + lead[0].length;
    keep(message.slice(position, start));
    position = endOfValue(message, start);
    const found = message.slice(start, position);
    value = HARMLESS.test(found) ? undefined : found;
    result += value ? REDACTED : found;
  }
  keep(message.slice(position));
  return ECHOES.reduce((text, [echo, replacement]) => text.replace(echo, replacement), result);
}

/** `start` if no value begins there. One whose quotes or brackets never close takes the rest of the text. */
function endOfValue(text: string, start: number): number {
  VALUE_START.lastIndex = start;
  if (!VALUE_START.test(text)) return start;
  let depth = 0;
  let quoted = false;
  for (let at = start; at < text.length; at++) {
    const character = text[at]!;
    if (quoted) {
      if (character === '\\') at++;
      else if (character === '"') quoted = false;
      if (!quoted && depth === 0) return at + 1;
    } else if (character === '"') quoted = true;
    else if ('{[('.includes(character)) depth++;
    else if ('}])'.includes(character) ? --depth < 0 : depth === 0 && ':,\n'.includes(character)) return at;
  }
  return text.length;
}
