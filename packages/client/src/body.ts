/** Apply bodies are parsed as YAML, which refuses or alters these characters unless they are escaped. */
const UNSAFE_IN_YAML = /[\u007f-\u009f\u2028\u2029\ufffe\uffff]/g;
const LONG_NUMBER = /[:,[]-?\d{16}/;

export function encodeBody(body: unknown): string {
  const text = JSON.stringify(body);
  if (LONG_NUMBER.test(text)) JSON.stringify(body, refuseRoundedInteger);
  return text.replace(UNSAFE_IN_YAML, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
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
