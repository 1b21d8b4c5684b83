import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';

export interface Outgoing {
  readonly method: string;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body?: string;
  /** Ends the exchange, the reading of the reply included. */
  readonly signal: AbortSignal;
  /** Called with no await between it and the send. It throws to keep the request back. */
  onSend(): void;
}

export interface Incoming {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  /** Throws if the reply is cut short. */
  readonly body: AsyncIterable<Buffer>;
}

/** The server turned the request away before acting on it, so that even a write can be sent again. */
export class NotProcessedError extends Error {
  override readonly name = 'NotProcessedError';
}
