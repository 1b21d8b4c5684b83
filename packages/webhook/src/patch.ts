import type { Review } from './review.js';

/** The fields of an admission response that turn `original` into `draft`: none when they are alike. */
export async function patchFields(original: object, draft: object, { stringify }: Review): Promise<object> {
  const { default: jsonPatch } = await import('fast-json-patch');
  // Compared as it would be sent: without `undefined`, and with each Date as a string.
  const patch = jsonPatch.compare(original, JSON.parse(JSON.stringify(draft)) as object);
  if (patch.length === 0) return {};
  return { patchType: 'JSONPatch', patch: Buffer.from(stringify(patch)).toString('base64') };
}
