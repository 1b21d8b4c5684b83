// The client of a storage service. It stands where a cloud's SDK would.
import { RetryAfterError, type Frozen, type ObjectOf, type Secret } from '@keelson/manager';

export const SERVICE = { url: process.env.BUCKET_API ?? 'http://127.0.0.1:8090', settleMs: 120_000, resyncMs: 600_000 };

/** The service has answered, and has done nothing. */
class RefusedError extends Error {}

export const isRefusal = (error: unknown) => error instanceof RefusedError || error instanceof RetryAfterError;

/** Missing credentials fail a call and not this, so a Bucket that never had any can still be deleted. */
export function connect(url: string, credentials: Frozen<ObjectOf<typeof Secret>> | undefined, signal: AbortSignal) {
  async function call(method: string, path: string, body?: object): Promise<unknown> {
    const key = Buffer.from(credentials?.data?.key ?? '', 'base64')
      .toString()
      .trim();
    // fetch would quote a key that cannot go in a header.
    if (!/^[!-~]+$/.test(key))
      throw new RefusedError('the Secret in spec.credentials is missing, or has no usable "key"');
    const headers = { authorization: `Bearer ${key}` };
    const reply = await fetch(url + path, { method, headers, body: JSON.stringify(body), signal });
    const [text, what] = [await reply.text(), `the storage service answered ${reply.status} to a ${method}`];
    if (reply.ok) return JSON.parse(text);
    if (reply.status === 410) return 'gone';
    if (reply.status === 429)
      throw new RetryAfterError(what, { afterMs: 1_000 * Number(reply.headers.get('retry-after')) });
    throw reply.status < 500 ? new RefusedError(what) : new Error(what);
  }
  const pathOf = (id: string) => `/buckets/${encodeURIComponent(id)}`;

  return {
    create: async (bucket: { versioning: boolean; tag: string }) =>
      ((await call('POST', '/buckets', bucket)) as { id: string }).id,
    idByTag: async (tag: string) => ((await call('GET', `/buckets?tag=${tag}`)) as { id: string }[])[0]?.id,
    update: (id: string, settings: { versioning: boolean }) => call('PUT', pathOf(id), settings),
    /** It takes a while: ask again until it is `gone`. */
    remove: (id: string) => call('DELETE', pathOf(id)),
  };
}
