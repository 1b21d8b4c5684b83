import type { IncomingMessage } from 'node:http';
import { Agent, request as httpsRequest } from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const MAX_ATTEMPTS = 10;

export type Request = <T = unknown>(
  method: string,
  path: string,
  body?: unknown,
  options?: { contentType?: string },
) => Promise<T>;

/** What the helpers need in order to act as the administrator. */
export interface Admin {
  request: Request;
  signal: AbortSignal;
}

export class StatusError extends Error {
  override name = 'StatusError';
  constructor(
    message: string,
    readonly code: number,
  ) {
    super(message);
  }
}

/** For `catch`: turns a 404 into `undefined`. */
export function ignoreNotFound(error: unknown): undefined {
  if (error instanceof StatusError && error.code === 404) return undefined;
  throw error;
}

/** A JSON client for one run of the API server. */
export function createAdminClient(url: string, ca: string, token: string, signal: AbortSignal) {
  const agent = new Agent({ ca, keepAlive: true, maxSockets: 64 });

  const request: Request = async <T>(...[method, path, body, options]: Parameters<Request>) => {
    const headers: Record<string, string | number> = { authorization: `Bearer ${token}` };
    const payload = encode(body);
    if (payload !== undefined) {
      const usual = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
      headers['content-type'] = options?.contentType ?? usual;
      headers['content-length'] = Buffer.byteLength(payload);
    }

    for (let attempt = 1; ; attempt++) {
      signal.throwIfAborted();
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        httpsRequest(url, { method, path, headers, agent }, resolve).on('error', reject).end(payload);
      });
      const raw = await text(response);
      const code = response.statusCode!;
      const reply: unknown = raw && response.headers['content-type']?.includes('json') ? JSON.parse(raw) : raw;
      if (code < 300) return reply as T;
      // The server throttles the first reads of a new CRD, and turns away a create that it held while that CRD changed.
      const isTurnedAway = code === 429 || (code === 503 && 'retry-after' in response.headers);
      if (!isTurnedAway || attempt === MAX_ATTEMPTS) {
        throw new StatusError(`${method} ${path}: ${code} ${(reply as Partial<Error>).message ?? raw.trim()}`, code);
      }
      await sleep(attempt * 100);
    }
  };

  return { request, close: () => agent.destroy() };
}

/** A string is sent as it is. Apply reads JSON as YAML, which rejects or alters these characters unless escaped. */
function encode(body: unknown): string | undefined {
  if (body === undefined || typeof body === 'string') return body;
  return JSON.stringify(body).replace(
    /[\u007f-\u009f\u2028\u2029\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
