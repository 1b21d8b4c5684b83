import type { Duplex } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import { abortable, linkSignals, type LinkedSignal } from '@keelson/lifecycle';
import { defer, type Deferred } from '@keelson/lifecycle/internal';
import type { Credentials } from '../credentials/credentials.js';
import { createDial, type Dial } from './dial.js';
import type { Incoming, Outgoing } from './exchange.js';
import { Http1Connections } from './http1.js';
import { Http2Connection } from './http2.js';

/** Connections that carry a watch do not count, so no number of watches can take the room of other requests. */
const MAX_CONNECTIONS = 32;
const MAX_WATCHES = 5_000;
const DIAL_TIMEOUT_MS = 10_000;

/** The kept connections to one server. It opens another when all are full, and replaces them when TLS settings change. */
export class Pool {
  #route: { readonly tls: Credentials['tls']; readonly dial: Dial } | undefined;
  #http2: Http2Connection[] = [];
  #http1: Http1Connections | undefined;
  #oldHttp1: Http1Connections | undefined;
  #dialing: { done: Promise<void>; cancel: LinkedSignal; waiters: number } | undefined;
  #room: Deferred | undefined;
  #watches = 0;

  /** Whether requests are waiting for others to end. */
  get isFull(): boolean {
    return this.#http1?.isFull ?? this.#room !== undefined;
  }

  /** Counts a watch until the returned function is called. One too many is refused, since its wait might never end. */
  admitWatch(description: string): () => void {
    if (this.#watches === MAX_WATCHES) {
      throw new RangeError(
        `cannot ${description}: this client has reached its limit of ${MAX_WATCHES} open watches: watch all namespaces ` +
          'at once, or fewer kinds',
      );
    }
    this.#watches++;
    return () => void this.#watches--;
  }

  /** May throw, as well as reject. */
  send(credentials: Credentials, request: Outgoing): Promise<Incoming> {
    if (credentials.tls !== this.#route?.tls) this.#retire(credentials);
    return this.#trySend(request) ?? this.#sendWhenFree(credentials.server, request);
  }

  close(): void {
    this.#dialing?.cancel.abort();
    for (const connection of [...this.#http2, this.#http1, this.#oldHttp1]) connection?.destroy();
  }

  #trySend(request: Outgoing): Promise<Incoming> | undefined {
    request.signal.throwIfAborted();
    const fits = (candidate: Http2Connection) => (request.watch ? candidate.hasRoomForWatch : candidate.hasRoom);
    return (this.#http1 ?? this.#http2.find(fits))?.send(request);
  }

  async #sendWhenFree(server: URL, request: Outgoing): Promise<Incoming> {
    const { signal } = request;
    for (;;) {
      this.#http2 = this.#http2.filter((candidate) => !candidate.destroyed);
      const counted = this.#http2.filter((candidate) => !candidate.carriesWatch).length;
      if (request.watch || counted < MAX_CONNECTIONS) await this.#joinDial(server, signal);
      else await abortable((this.#room ??= defer()).promise, signal);
      const reply = this.#trySend(request);
      if (reply) return reply;
    }
  }

  #retire(credentials: Credentials): void {
    this.#route = { tls: credentials.tls, dial: createDial(credentials) };
    for (const connection of [...this.#http2, this.#http1]) connection?.retire();
    if (!this.#http1) return;
    this.#oldHttp1?.destroy();
    this.#oldHttp1 = this.#http1;
    this.#http1 = undefined;
  }

  /** Requests share one dial. It is dropped when the last of them gives up, so that a hung one delays no newcomer. */
  async #joinDial(server: URL, signal: AbortSignal): Promise<void> {
    if (!this.#dialing) {
      const cancel = linkSignals();
      this.#dialing = { cancel, waiters: 0, done: this.#connect(server, cancel.signal) };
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

  async #connect(server: URL, signal: AbortSignal): Promise<void> {
    const { dial } = this.#route!;
    await withDialTimeout(signal, async (dialSignal) => {
      const socket = await dial(['h2', 'http/1.1'], dialSignal);
      if ((socket as TLSSocket).alpnProtocol === 'h2') return this.#adopt(server, socket, dialSignal);
      socket.destroy();
      this.#http1 ??= new Http1Connections(server, (closed) =>
        withDialTimeout(closed, (again) => dial(['http/1.1'], again)),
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
