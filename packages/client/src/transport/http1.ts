import http from 'node:http';
import type { Duplex } from 'node:stream';
import { linkSignals, onAbort } from '@keelson/lifecycle';
import { ConnectionError } from '../errors.js';
import { MAX_HEADER_BYTES, MAX_HEADERS, type Incoming, type Outgoing } from './exchange.js';
import { bodyOf } from './reply-body.js';

const MAX_SOCKETS = 1_024;
const MAX_IDLE_MS = 30_000;

/** Kept HTTP/1.1 connections, for a server or proxy that does not offer HTTP/2. */
export class Http1Connections {
  readonly #agent = new http.Agent({ keepAlive: true, maxSockets: MAX_SOCKETS, timeout: MAX_IDLE_MS });
  /** The pool limits their number. */
  readonly #watchAgent = new http.Agent({ keepAlive: true, timeout: MAX_IDLE_MS });
  readonly #closed = linkSignals();
  readonly #host: string;

  constructor(server: URL, dial: (signal: AbortSignal) => Promise<Duplex>) {
    this.#host = server.host;
    this.#agent.createConnection = this.#watchAgent.createConnection = (_options, callback) => {
      const done = callback as (error: unknown, socket?: Duplex) => void;
      dial(this.#closed.signal).then((socket) => done(null, socket), done);
      return undefined;
    };
  }

  /** Whether requests are waiting for a connection to come free. */
  get isFull(): boolean {
    return Object.keys(this.#agent.requests).length > 0;
  }

  send({ method, path, headers, body, watch, signal, onSend }: Outgoing): Promise<Incoming> {
    return new Promise((resolve, reject) => {
      const request = http.request({
        agent: watch ? this.#watchAgent : this.#agent,
        maxHeaderSize: MAX_HEADER_BYTES,
        method,
        path,
        headers: Object.assign({}, headers, { host: this.#host }),
      });
      request.maxHeadersCount = MAX_HEADERS;
      const abandon = (error: unknown) => {
        request.destroy();
        // Whatever silenced this connection has probably silenced the idle ones too.
        if (error instanceof ConnectionError) this.retire();
        reject(error);
      };
      request.on('error', reject);
      request.on(
        'close',
        onAbort(signal, () => abandon(signal.reason)),
      );
      request.on('response', (reply) => {
        resolve({
          status: reply.statusCode!,
          headers: reply.headers,
          body: bodyOf(reply, reply.headers, () => reply.complete),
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
    for (const { freeSockets } of [this.#agent, this.#watchAgent]) {
      for (const socket of Object.values(freeSockets).flat()) socket?.destroy();
    }
  }

  destroy(): void {
    this.#closed.abort();
    this.#agent.destroy();
    this.#watchAgent.destroy();
  }
}
