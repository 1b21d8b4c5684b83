import type { Logger } from '@keelson/lifecycle';
import { parseExactly, type ExactJson } from './exact-json.js';

/** A request that gets an HTTP error, since no review can answer it. The message never quotes the body. */
export class HttpError extends Error {
  override readonly name = 'HttpError';

  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** The envelope that admission and conversion share. */
export interface Review {
  readonly request: { readonly uid: string } & Readonly<Record<string, unknown>>;
  readonly stringify: ExactJson['stringify'];
  /** The body of the reply. */
  reply(response: object): string;
}

/** One call from the API server. */
export interface Call {
  readonly body: string;
  /** How long the API server waits. */
  readonly timeoutMs: number;
  /** Aborts shortly before that, and when the connection is lost. */
  readonly signal: AbortSignal;
  readonly log: Logger;
}

const MAX_NAME_LENGTH = 253;

/** For a name from a review, which nothing has checked yet, in a log line or a message. */
export const brief = (name: unknown) => (typeof name === 'string' ? name.slice(0, MAX_NAME_LENGTH) : undefined);

export function parseReview(body: string, apiVersion: string, kind: string): Review {
  let json: ExactJson;
  try {
    json = parseExactly(body);
  } catch {
    // The parser's own message quotes the body, which may be a Secret.
    throw new HttpError(400, 'the body is not JSON');
  }
  const { value, stringify } = json;
  if (!isRecord(value) || value.apiVersion !== apiVersion || value.kind !== kind) {
    throw new HttpError(400, `the body is no ${kind} of ${apiVersion}`);
  }
  const { request } = value;
  if (!isRecord(request) || typeof request.uid !== 'string' || request.uid === '') {
    throw new HttpError(400, `the ${kind} has no request.uid`);
  }
  const { uid } = request;
  if (uid.length > MAX_NAME_LENGTH)
    throw new HttpError(400, `request.uid is longer than ${MAX_NAME_LENGTH} characters`);
  return {
    request: { ...request, uid },
    stringify,
    reply: (response) => stringify({ apiVersion, kind, response: { uid, ...response } }),
  };
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
