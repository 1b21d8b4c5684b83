import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import type { ReplyBody } from './reply-body.js';

/** Each warning is a header. The server sends up to about 4,096 characters of them, which Node's own limits do not hold. */
export const MAX_HEADERS = 8_192;
export const MAX_HEADER_BYTES = 1024 * 1024;

export interface Outgoing {
  readonly method: string;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body?: string;
  /** A watch holds its stream for minutes, so it is kept out of the room that other requests wait for. */
  readonly watch?: boolean;
  /** Ends the exchange, the reading of the reply included. */
  readonly signal: AbortSignal;
  /** Called with no await between it and the send. It throws to keep the request back. */
  onSend(): void;
}

export interface Incoming {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: ReplyBody;
}

/** The server turned the request away before acting on it, so that even a write can be sent again. */
export class NotProcessedError extends Error {
  override readonly name = 'NotProcessedError';
}
