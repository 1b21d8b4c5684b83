import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import type { LazySignal } from '@keelson/lifecycle/internal';
import type { ReplyBody } from './reply-body.js';

export interface Outgoing {
  readonly method: string;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body?: string;
  /** Ends the exchange, the reading of the reply included. */
  readonly signal: LazySignal;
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
