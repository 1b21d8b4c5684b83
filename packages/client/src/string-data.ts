import type { Secret } from './built-in.js';
import type { Draft } from './object.js';

/**
 * The server moves a Secret's `stringData` into `data`, but records the applier as the owner of `stringData` alone. A key
 * that a later apply leaves out would stay for ever, so it is applied as `data` in the first place.
 */
export function withoutStringData({ stringData, ...secret }: Draft<Secret>): Draft<Secret> {
  if (!stringData) return secret;
  const encoded = Object.entries(stringData).flatMap(([key, text]: [string, unknown]) => {
    if (text === undefined) return [];
    // Checked here because Node's own error would quote the value.
    if (typeof text !== 'string')
      throw new TypeError(`the Secret's stringData[${JSON.stringify(key)}] must be a string`);
    return [[key, Buffer.from(text).toString('base64')] as const];
  });
  return { ...secret, data: { ...secret.data, ...Object.fromEntries(encoded) } };
}
