import { TRANSFORMED } from './transformed.js';

/** Apply bodies are parsed as YAML, which refuses or alters these characters unless they are escaped. */
const UNSAFE_IN_YAML = /[\u007f-\u009f\u2028\u2029\ufffe\uffff]/g;
const LONG_NUMBER = /[:,[]-?\d{16}/;
/** How `JSON.stringify` writes half of a surrogate pair. An escaped backslash is matched so that it starts no escape. */
const LONE_SURROGATE = /\\\\|\\ud[89a-f][\da-f]{2}/g;

export function encodeBody(body: unknown): string {
  let text = JSON.stringify(body);
  if (LONG_NUMBER.test(text)) JSON.stringify(body, refuseRoundedInteger);
  if (text.includes(TRANSFORMED)) text = JSON.stringify(body, dropTransformedMark);
  // A string that was cut through an emoji. The server's JSON parser stores U+FFFD for it, and its YAML parser refuses it.
  if (text.includes('\\ud')) text = text.replace(LONE_SURROGATE, (escape) => (escape === '\\\\' ? escape : '\ufffd'));
  return text.replace(UNSAFE_IN_YAML, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** At any depth, since an object's metadata may have been copied into a template or a JSON Patch. */
function dropTransformedMark(field: string, value: unknown): unknown {
  return field === TRANSFORMED && value === true ? undefined : value;
}

/** The server stores an int64 exactly, but reading one beyond 2^53 rounds it. Writing that back would corrupt it. */
function refuseRoundedInteger(field: string, value: unknown): unknown {
  if (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) <= 2 ** 63) {
    throw new RangeError(
      `the field "${field}" holds an integer beyond 2^53, which may have been rounded: patch only the fields that you change`,
    );
  }
  return value;
}
