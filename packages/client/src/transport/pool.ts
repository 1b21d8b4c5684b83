import type { Duplex } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import { abortable, linkSignals, type LinkedSignal } from '@keelson/lifecycle';
import { defer, type Deferred } from '@keelson/lifecycle/internal';
import type { Credentials } from '../credentials/credentials.js';
import { dial } from './dial.js';
import type { Incoming, Outgoing } from './exchange.js';
import { Http1Connections } from './http1.js';
import { Http2Connection } from './http2.js';

const MAX_CONNECTIONS = 32;
const DIAL_TIMEOUT_MS = 10_000;

/** The kept connections to one server. It opens another when all are full, and replaces them when TLS settings change. */
export class Pool {
  #tls: Credentials['tls'] | undefined;
  #http2: Http2Connection[] = [];
  #http1: Http1Connections | undefined;
  #oldHttp1: Http1Connections | undefined;
  #dialing: { done: Promise<void>; cancel: LinkedSignal; waiters: number } | undefined;
  #room: Deferred | undefined;

  /** May throw, as well as reject. */
  send(credentials: Credentials, request: Outgoing): Promise<Incoming> {
    if (credentials.tls !== this.#tls) this.#retire(credentials);
    return this.#trySend(request) ?? this.#sendWhenFree(credentials, request);
  }

  close(): void {
    this.#dialing?.cancel.abort();
    for (const connection of [...this.#http2, this.#http1, this.#oldHttp1]) connection?.destroy();
  }

  #trySend(request: Outgoing): Promise<Incoming> | undefined {
    request.signal.throwIfAborted();
    return (this.#http1 ?? this.#http2.find((candidate) => candidate.hasRoom))?.send(request);
  }

  async #sendWhenFree(credentials: Credentials, request: Outgoing): Promise<Incoming> {
    const { signal } = request.signal;
    for (;;) {
      this.#http2 = this.#http2.filter((candidate) => !candidate.destroyed);
      if (this.#http2.length < MAX_CONNECTIONS) await this.#joinDial(credentials, signal);
      else await abortable((this.#room ??= defer()).promise, signal);
      const reply = this.#trySend(request);
      if (reply) return reply;
    }
  }

  #retire(credentials: Credentials): void {
    this.#tls = credentials.tls;
    for (const connection of [...this.#http2, this.#http1]) connection?.retire();
    if (!this.#http1) return;
    this.#oldHttp1?.destroy();
    this.#oldHttp1 = this.#http1;
    this.#http1 = undefined;
  }

  /** Requests share one dial. It is dropped when the last of them gives up, so that a hung one delays no newcomer. */
  async #joinDial(credentials: Credentials, signal: AbortSignal): Promise<void> {
    if (!this.#dialing) {
      const cancel = linkSignals();
      this.#dialing = { cancel, waiters: 0, done: this.#connect(credentials, cancel.signal) };
    }
    const dialing = this.#dialing;
    dialing.waiters++;
    try {
      await abortable(dialing.done, signal);
    } finally {
      const last = --dialing.waiters === 0;
      if (last) dialing.cancel.abort();
      if (this.#dialing === dialing && (last || !signal.aborted)) this.#dialing = undefined;
    }
  }

  async #connect(credentials: Credentials, signal: AbortSignal): Promise<void> {
    const { server } = credentials;
    await withDialTimeout(signal, async (dialSignal) => {
      const socket = await dial(credentials, ['h2', 'http/1.1'], dialSignal);
      if ((socket as TLSSocket).alpnProtocol === 'h2') return this.#adopt(server, socket, dialSignal);
      socket.destroy();
      this.#http1 ??= new Http1Connections(server, (closed) =>
        withDialTimeout(closed, (again) => dial(credentials, ['http/1.1'], again)),
      );
    });
  }

  async #adopt(server: URL, socket: Duplex, signal: AbortSignal): Promise<void> {
    const connection = new Http2Connection(server, socket, () => {
      this.#room?.resolve();
      this.#room = undefined;
    });
    try {
      await connection.handshake(signal);
      signal.throwIfAborted();
      if (!connection.hasRoom) throw new Error('the server takes no requests on a new connection');
    } catch (error) {
      connection.destroy();
      throw error;
    }
    this.#http2.push(connection);
  }
}

async function withDialTimeout<T>(parent: AbortSignal, connect: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const { signal, abort, unlink } = linkSignals(parent);
  const timer = setTimeout(() => abort(new Error(`no connection within ${DIAL_TIMEOUT_MS} ms`)), DIAL_TIMEOUT_MS);
  try {
    return await connect(signal);
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    clearTimeout(timer);
    unlink();
  }
}
