import http from 'node:http';
import type { Duplex } from 'node:stream';
import { linkSignals } from '@keelson/lifecycle';
import { ConnectionError } from '../errors.js';
import type { Incoming, Outgoing } from './exchange.js';
import { ReplyBody } from './reply-body.js';

const MAX_SOCKETS = 1_024;
const MAX_IDLE_MS = 30_000;

/** Kept HTTP/1.1 connections, for a server or proxy that does not offer HTTP/2. */
export class Http1Connections {
  readonly #agent = new http.Agent({ keepAlive: true, maxSockets: MAX_SOCKETS, timeout: MAX_IDLE_MS });
  readonly #closed = linkSignals();
  readonly #host: string;

  constructor(server: URL, dial: (signal: AbortSignal) => Promise<Duplex>) {
    this.#host = server.host;
    this.#agent.createConnection = (_options, callback) => {
      const done = callback as (error: unknown, socket?: Duplex) => void;
      dial(this.#closed.signal).then((socket) => done(null, socket), done);
      return undefined;
    };
  }

  send({ method, path, headers, body, signal, onSend }: Outgoing): Promise<Incoming> {
    return new Promise((resolve, reject) => {
      const request = http.request({
        agent: this.#agent,
        method,
        path,
        headers: Object.assign({}, headers, { host: this.#host }),
      });
      const abandon = (error: unknown) => {
        request.destroy();
        // Whatever silenced this connection has probably silenced the idle ones too.
        if (error instanceof ConnectionError) this.retire();
        reject(error);
      };
      request.on('error', reject);
      request.on(
        'close',
        signal.onAbort(() => abandon(signal.reason)),
      );
      request.on('response', (reply) => {
        resolve({
          status: reply.statusCode!,
          headers: reply.headers,
          body: new ReplyBody(reply, () => reply.complete),
        });
      });
      request.on('socket', () => {
        try {
          onSend();
          if (body) request.setHeader('content-length', Buffer.byteLength(body));
          request.end(body);
        } catch (error) {
          abandon(error);
        }
      });
    });
  }

  /** Closes the idle connections. One that is in use closes when it has been idle in turn. */
  retire(): void {
    for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
  }

  destroy(): void {
    this.#closed.abort();
    this.#agent.destroy();
  }
}
