import { regexes, type $ZodCheck, type $ZodStringFormatChecks } from 'zod/v4/core';
import type { JsonSchema } from './json-schema.js';
import { escapeText, toRe2 } from './pattern.js';
import { USE_CEL, type Field } from './schema-error.js';

/** Formats that zod checks by their pattern and nothing else. For any other, the pattern may be only a hint. */
const PATTERN_FORMATS = new Set(
  'regex lowercase uppercase guid uuid email nanoid cuid cuid2 ulid xid ksuid datetime date time ipv4 cidrv4 mac e164 hex'.split(
    ' ',
  ),
);

/** The grammar of RFC 3986, section 3.2.2. */
function ipv6(): string {
  const group = '[0-9a-fA-F]{1,4}';
  const octet = '(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])';
  const before = (most: number) => (most === 0 ? '' : `((${group}:){0,${most - 1}}${group})?`);
  const heads = [0, 1, 2, 3, 4, 5].map((most) => `${before(most)}::(${group}:){${5 - most}}`);
  const last32Bits = `(${group}:${group}|(${octet}\\.){3}${octet})`;
  return `(((${group}:){6}|${heads.join('|')})${last32Bits}|${before(6)}::${group}|${before(7)}::)`;
}

/** ISO 8601: weeks alone, or at least one of the other units, in order. */
function duration(): string {
  const seconds = '\\d+([.,]\\d+)?S';
  const time = `T(\\d+H(\\d+M)?(${seconds})?|\\d+M(${seconds})?|${seconds})`;
  return `^P(\\d+W|(\\d+Y(\\d+M)?(\\d+D)?|\\d+M(\\d+D)?|\\d+D)(${time})?|${time})$`;
}

/** For formats that zod checks with code or a lookahead: RE2 patterns that together accept the same strings. */
function equivalentPatterns(format: string): string[] | undefined {
  const label = '[a-zA-Z0-9]([-a-zA-Z0-9]{0,61}[a-zA-Z0-9])?';
  return new Map([
    ['ipv6', [`^${ipv6()}$`]],
    ['cidrv6', [`^${ipv6()}/(12[0-8]|1[01][0-9]|[1-9]?[0-9])$`]],
    ['hostname', [`^${label}(\\.${label})*\\.?$`, '^.{1,253}\\.?$']],
    ['duration', [duration()]],
    ['base64', [regexes.base64.source]],
    ['base64url', [regexes.base64url.source]],
  ]).get(format);
}

export function formatRules(check: $ZodCheck, field: Field): JsonSchema[] {
  return patternsOf(check, field).map((pattern) => ({ pattern }));
}

function patternsOf(check: $ZodCheck, field: Field): string[] {
  const { def } = (check as $ZodStringFormatChecks)._zod;
  if (def.format === 'starts_with') return [`^${escapeText(def.prefix)}`];
  if (def.format === 'ends_with') return [`${escapeText(def.suffix)}$`];
  if (def.format === 'includes' && !def.position) return [escapeText(def.includes)];

  // `z.stringFormat` lets a format have any name, so for those only the pattern tells what is meant.
  if ('fn' in def && def.pattern?.source !== regexes.hostname.source) {
    if (def.pattern) return [toRe2(def.pattern, field)];
    throw field.inexpressible(`the custom format "${def.format}"`, USE_CEL);
  }
  if (def.pattern && PATTERN_FORMATS.has(def.format)) return [toRe2(def.pattern, field)];
  const patterns = equivalentPatterns(def.format);
  if (patterns) return patterns;
  const mend = def.format === 'url' ? 'use z.string(), with the CEL rule isURL(self) in `validations`' : USE_CEL;
  throw field.inexpressible(`the format "${def.format}"`, mend);
}
