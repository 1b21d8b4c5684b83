import { once } from 'node:events';
import http2 from 'node:http2';
import type { Duplex } from 'node:stream';
import { onAbort } from '@keelson/lifecycle';
import { ConnectionError } from '../errors.js';
import { MAX_HEADER_BYTES, MAX_HEADERS, NotProcessedError, type Incoming, type Outgoing } from './exchange.js';
import { bodyOf } from './reply-body.js';

const { NGHTTP2_CANCEL, NGHTTP2_REFUSED_STREAM } = http2.constants;
const STREAM_WINDOW_BYTES = 1024 * 1024;
const MAX_STREAMS = 100;
const WATCH_SHARE = 0.9;
/** Middleboxes drop idle connections without a word, so one that has rested this long is not trusted again. */
const MAX_IDLE_MS = 30_000;

/** One HTTP/2 connection. It keeps the process alive only while it carries a request. */
export class Http2Connection {
  readonly #session: http2.ClientHttp2Session;
  readonly #socket: Duplex;
  readonly #authority: string;
  readonly #onRoom: () => void;
  #capacity = 0;
  #streams = 0;
  #watches = 0;
  #idleSince = performance.now();
  #retired = false;

  constructor(server: URL, socket: Duplex, onRoom: () => void) {
    this.#socket = socket;
    // Node's own value lacks the brackets of an IPv6 address.
    this.#authority = server.host;
    this.#onRoom = onRoom;
    this.#session = http2.connect(server.origin, {
      createConnection: () => socket,
      settings: { enablePush: false, initialWindowSize: STREAM_WINDOW_BYTES, maxHeaderListSize: MAX_HEADER_BYTES },
      maxHeaderListPairs: MAX_HEADERS,
      maxSessionMemory: 256,
    });
    this.#session
      .on('remoteSettings', ({ maxConcurrentStreams = MAX_STREAMS }) => {
        this.#capacity = Math.min(maxConcurrentStreams, MAX_STREAMS);
      })
      .on('goaway', () => (this.#retired = true))
      // Each open stream is given the same error.
      .on('error', () => (this.#retired = true))
      .on('close', () => this.destroy());
  }

  /** Resolves once the server has said how many streams it allows. */
  async handshake(signal: AbortSignal): Promise<void> {
    const closed = new Promise<never>((_, reject) => {
      this.#session.once('close', () => reject(new Error('the connection closed during its handshake')));
    });
    await Promise.race([once(this.#session, 'remoteSettings', { signal }), closed]);
    this.#session.setLocalWindowSize(STREAM_WINDOW_BYTES * 4);
    this.#session.unref();
  }

  /** Node would queue a request beyond the server's limit silently, behind watches that do not end. */
  get hasRoom(): boolean {
    if (this.#streams === 0 && performance.now() - this.#idleSince > MAX_IDLE_MS) this.retire();
    return !this.#retired && !this.#session.closed && !this.#session.destroyed && this.#streams < this.#capacity;
  }

  /** Some streams are kept from watches, so that a write need not wait for a new connection behind thousands of them. */
  get hasRoomForWatch(): boolean {
    return this.hasRoom && this.#watches < this.#capacity * WATCH_SHARE;
  }

  get carriesWatch(): boolean {
    return this.#watches > 0;
  }

  get destroyed(): boolean {
    return this.#socket.destroyed;
  }

  /** Takes no new request, and closes after its last. */
  retire(): void {
    this.#retired = true;
    if (this.#streams === 0) this.destroy();
  }

  destroy(): void {
    this.#retired = true;
    outsideParser(() => {
      this.#session.destroy();
      // The session alone would wait for the peer's goodbye, which a dead peer never sends.
      this.#socket.destroy();
    });
  }

  send({ method, path, headers, body, watch, signal, onSend }: Outgoing): Promise<Incoming> {
    onSend();
    const allHeaders = Object.assign({}, headers, { ':method': method, ':authority': this.#authority, ':path': path });
    const stream = this.#session.request(allHeaders, { endStream: !body });
    if (this.#streams++ === 0) this.#session.ref();
    if (watch) this.#watches++;
    if (body) stream.end(body);

    return new Promise((resolve, reject) => {
      const unlisten = onAbort(signal, () => {
        // A timeout is the only sign that a connection has died silently.
        if (signal.reason instanceof ConnectionError) this.#retired = true;
        reject(signal.reason);
        outsideParser(() => {
          stream.close(NGHTTP2_CANCEL);
          stream.destroy();
        });
      });
      let answered = false;
      let failure: Error | undefined;
      stream.on('error', (error: Error) => (failure = error));
      stream.on('response', (replyHeaders) => {
        answered = true;
        // Node ends a cancelled stream as if it were complete.
        const reply = bodyOf(stream, replyHeaders, () => !stream.rstCode && !stream.destroyed);
        resolve({ status: replyHeaders[':status']!, headers: replyHeaders, body: reply });
      });
      stream.on('close', () => {
        unlisten();
        if (watch) this.#watches--;
        this.#release();
        if (answered) return;
        if (stream.rstCode === NGHTTP2_REFUSED_STREAM) reject(new NotProcessedError('the server refused the stream'));
        else reject(failure ?? new Error('the connection was closed before the reply'));
      });
    });
  }

  #release(): void {
    if (--this.#streams === 0) {
      this.#idleSince = performance.now();
      if (this.#retired) this.destroy();
      else this.#session.unref();
    }
    this.#onRoom();
  }
}

/**
 * Node runs promise callbacks while nghttp2 is still inside the frame that resolved them. Closing a stream from there, as
 * whoever aborts on a watch event would, frees memory that nghttp2 goes on to use, and corrupts the heap.
 */
function outsideParser(close: () => void): void {
  setImmediate(close);
}
