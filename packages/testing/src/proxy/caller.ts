import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { Http2ServerResponse, type Http2ServerRequest } from 'node:http2';
import type { Writable } from 'node:stream';
import type { Connection } from './relay.js';

const HOP_BY_HOP = new Set([
  'connection',
  'expect',
  'host',
  'http2-settings',
  'keep-alive',
  'proxy-connection',
  'te',
  'transfer-encoding',
  'upgrade',
]);

export type CallerRequest = IncomingMessage | Http2ServerRequest;
export type CallerResponse = ServerResponse | Http2ServerResponse;

/** The way back to the caller, the same over HTTP/1.1 and HTTP/2. */
export interface Caller {
  sendHead(status: number, headers: OutgoingHttpHeaders): void;
  /** Resolves once the bytes have left, or the caller has. */
  send(chunk: Buffer): Promise<void>;
  end(): void;
  reset(): void;
}

export function createCaller(response: CallerResponse, connection: Connection): Caller {
  const body: Writable = response;
  return {
    sendHead(status, headers) {
      if (response instanceof Http2ServerResponse) response.writeHead(status, headers);
      else
        response.writeHead(status, connection.draining ? { ...headers, connection: 'close' } : headers).flushHeaders();
    },
    send: (chunk) =>
      new Promise((resolve) => {
        const done = () => {
          body.off('close', done);
          resolve();
        };
        body.on('close', done).write(chunk, done);
      }),
    end: () => void body.end(),
    // Without an error, HTTP/2 would report a clean end.
    // Deferred, as Node corrupts the heap if a stream is reset while nghttp2 is inside one of its frames.
    reset: () => void setImmediate(() => body.destroy(new Error('reset by the fault proxy'))),
  };
}

/** Keeps repeated headers apart, as `Impersonate-Group` and `Warning` need. */
export function endToEndHeaders({ rawHeaders }: { rawHeaders: string[] }): Record<string, string[]> {
  const headers = new Map<string, string[]>();
  for (let index = 0; index < rawHeaders.length; index += 2) {
    const name = rawHeaders[index]!.toLowerCase();
    if (name.startsWith(':') || HOP_BY_HOP.has(name)) continue;
    headers.set(name, [...(headers.get(name) ?? []), rawHeaders[index + 1]!]);
  }
  return Object.fromEntries(headers);
}
