import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { Duplex } from 'node:stream';
import { whenAborted, type Logger } from '@keelson/lifecycle';
import { abortError, defer, toError } from '@keelson/lifecycle/internal';
import type { KeyPair } from './certificates/key-pair.js';

export interface Reply {
  readonly status: number;
  /** JSON when the status is 200, otherwise plain text. */
  readonly body: string;
}

type Answer = (request: IncomingMessage, gone: AbortSignal) => Promise<Reply>;

const MAX_CONNECTIONS = 2_048;
const LIMITS = {
  handshakeTimeout: 10_000,
  headersTimeout: 10_000,
  requestTimeout: 30_000,
  connectionsCheckingInterval: 1_000,
  // Longer than the API server's 90 s. If we closed first, a request could cross with the close, and fail.
  keepAliveTimeout: 120_000,
};

/** The HTTPS socket and its connections. */
export class Listener {
  readonly #server: Server;
  readonly #log: Logger;
  readonly #sockets = new Set<Duplex>();
  readonly #inFlight = new Map<AbortController, Duplex>();
  readonly #drained = defer();
  #closing = false;
  #hasCertificate = false;

  constructor(answer: Answer, log: Logger) {
    this.#log = log;
    this.#server = createServer(LIMITS, (request, response) => void this.#serve(answer, request, response));
    this.#server.maxConnections = MAX_CONNECTIONS;
    this.#server.on('connection', (socket: Duplex) => {
      this.#sockets.add(socket);
      socket.once('close', () => this.#sockets.delete(socket));
    });
    // A response that is queued behind another on its connection never hears that the connection has closed.
    this.#server.on('secureConnection', (socket) =>
      socket.once('close', () => this.#inFlight.forEach((via, request) => via === socket && this.#end(request))),
    );
    this.#server.on('drop', () => log.warn(`dropped a webhook connection: ${MAX_CONNECTIONS} are open`));
    this.#server.on('tlsClientError', (err) => log.debug({ err }, 'a TLS handshake with the webhook server failed'));
  }

  get hasCertificate(): boolean {
    return this.#hasCertificate;
  }

  /** New connections get this certificate. Those that are open go on. */
  present(pair: KeyPair): void {
    this.#server.setSecureContext(pair);
    this.#hasCertificate = true;
  }

  /** Resolves with the port. */
  async listen(port: number, host: string | undefined): Promise<number> {
    try {
      await once(this.#server.listen(port, host), 'listening');
    } catch (cause) {
      const inUse = (cause as NodeJS.ErrnoException).code === 'EADDRINUSE';
      const why = inUse ? 'the port is in use' : toError(cause).message;
      throw new Error(`cannot listen for webhooks on ${host ?? ''}:${port}: ${why}`, { cause });
    }
    this.#server.on('error', (err) => this.#log.error({ err }, 'the webhook server could not accept a connection'));
    return (this.#server.address() as AddressInfo).port;
  }

  /** Takes no more connections, and lets the requests in flight finish until `cutOff` aborts. */
  async close(cutOff: AbortSignal): Promise<void> {
    this.#closing = true;
    const closed = new Promise((resolve) => this.#server.close(resolve));
    if (this.#inFlight.size > 0) await Promise.race([this.#drained.promise, whenAborted(cutOff)]);
    if (this.#inFlight.size > 0) this.#log.warn(`the stop cut off ${this.#inFlight.size} webhook request(s)`);
    this.#inFlight.forEach((_, request) => request.abort(abortError('the webhook server has stopped')));
    this.#sockets.forEach((socket) => socket.destroy());
    await closed;
  }

  async #serve(answer: Answer, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const gone = new AbortController();
    this.#inFlight.set(gone, request.socket);
    response.once('close', () => this.#end(gone));
    const { status, body } = await answer(request, gone.signal);
    response.writeHead(status, {
      'content-type': status === 200 ? 'application/json' : 'text/plain; charset=utf-8',
      'content-length': Buffer.byteLength(body),
      ...(status === 405 && { allow: 'POST' }),
      ...((this.#closing || status === 408) && { connection: 'close' }),
    });
    response.end(body);
  }

  #end(request: AbortController): void {
    request.abort(abortError('the caller has gone'));
    this.#inFlight.delete(request);
    if (this.#closing && this.#inFlight.size === 0) this.#drained.resolve();
  }
}
