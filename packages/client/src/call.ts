import type { OutgoingHttpHeaders } from 'node:http';
import { linkSignals, pause, type LinkedSignal, type Operation, type Tracer } from '@keelson/lifecycle';
import { option, toError } from '@keelson/lifecycle/internal';
import type { Credentials, CredentialSource } from './credentials/credentials.js';
import { ApiError, ConnectionError, InvalidReplyError, wasRefused } from './errors.js';
import { MAX_OBJECT_BYTES, tooLarge } from './json.js';
import { REDACTED } from './quoted-values.js';
import { parseStatus, refusalOf } from './refusal.js';
import type { ResponseReporter } from './response-reporter.js';
import type { Scanner } from './scanner.js';
import { describeTarget, nameOfTarget, type Target } from './target.js';
import { NotProcessedError, type Incoming } from './transport/exchange.js';
import type { Pool } from './transport/pool.js';

/** The way to the server, as one client sees it. */
export interface Channel {
  readonly credentials: CredentialSource;
  readonly pool: Pool;
  readonly responses: ResponseReporter;
  readonly tracer: Tracer;
  readonly userAgent: string;
  readonly timeoutMs: number;
  /** Each of them ends every request. */
  readonly signals: readonly AbortSignal[];
}

export interface Request {
  readonly target: Target;
  readonly method: string;
  readonly path: string;
  readonly headers?: OutgoingHttpHeaders;
  readonly body?: string;
  readonly signal?: AbortSignal;
  readonly timeoutMs?: number;
  /** Runs as each attempt is sent, and throws to keep it back. */
  readonly guard?: () => void;
}

const MAX_ATTEMPTS = 6;
const ACCEPT_GZIP = { 'accept-encoding': 'gzip' };

/** One request, with its deadline and its retries. Whoever makes one must `end` it. */
export class Call {
  /** Whether the server may have acted on the latest attempt. */
  sent = false;
  readonly #channel: Channel;
  readonly #request: Request;
  readonly #link: LinkedSignal;
  readonly #deadline: NodeJS.Timeout;
  readonly #timeoutMs: number;
  readonly #startedAt = performance.now();
  #host = 'the API server';
  /** Whether it is the server's turn. The time that a reader takes over a list or watch is no silence. */
  #waiting = true;
  #complete = false;
  #unauthorized = 0;

  constructor(channel: Channel, request: Request) {
    this.#channel = channel;
    this.#request = request;
    this.#timeoutMs = request.timeoutMs ?? channel.timeoutMs;
    const expected = option.duration(this.#timeoutMs);
    if (expected) throw new TypeError(`cannot ${describeTarget(request.target)}: timeoutMs must be ${expected}`);
    this.#link = linkSignals(...channel.signals, request.signal);
    this.#deadline = setTimeout(() => {
      if (this.#waiting) this.#link.abort(this.#timeout());
    }, this.#timeoutMs);
  }

  /** Resolves when the headers of a successful reply have come. */
  open(): Promise<Incoming> {
    const { target, method, path } = this.#request;
    const describe = () => ({ name: nameOfTarget(target), attributes: { method, path: path.split('?')[0] } });
    return this.#channel.tracer.trace('request', describe, (operation) => this.#open(operation));
  }

  async #open(operation: Operation | undefined): Promise<Incoming> {
    const { signal } = this.#link;
    const { credentials } = this.#channel;
    for (let attempt = 1; ; attempt++) {
      signal.throwIfAborted();
      try {
        // Awaited even when fresh, so that no guard runs and nothing is sent within the caller's own turn.
        return await this.#attempt(await (credentials.fresh() ?? credentials.current(signal)), operation);
      } catch (error) {
        signal.throwIfAborted();
        const delayMs = attempt < MAX_ATTEMPTS ? this.#retryDelay(error, attempt) : undefined;
        if (delayMs === undefined) throw error;
        if (delayMs > 0) await pause(delayMs, signal);
      }
    }
  }

  /** The whole body. */
  async bytes({ body, status }: Incoming): Promise<Buffer> {
    let bytes;
    try {
      bytes = await body.whole(MAX_OBJECT_BYTES);
    } catch (error) {
      throw this.#broken(error);
    }
    if (!bytes) throw tooLarge();
    this.#link.signal.throwIfAborted();
    this.#complete = status < 300;
    return bytes;
  }

  /** Gives the scanner more of the body, or resolves with false at its end. The deadline bounds silence, not the whole. */
  async feed(scanner: Scanner, { body }: Incoming, { linger }: { linger: boolean }): Promise<boolean> {
    this.#link.signal.throwIfAborted();
    this.#waiting = true;
    this.#deadline.refresh();
    let chunks;
    try {
      chunks = await body.slice(linger);
    } catch (error) {
      throw this.#broken(error);
    }
    this.#link.signal.throwIfAborted();
    this.#waiting = false;
    this.#complete = chunks.length === 0;
    if (this.#complete && scanner.unfinished) throw this.#connectionError('Unreachable', 'the reply was cut short');
    scanner.append(chunks);
    return !this.#complete;
  }

  /** The scanner's next item. There is none after an abort. */
  take(scanner: Scanner): object | undefined {
    this.#link.signal.throwIfAborted();
    return scanner.next();
  }

  end(): void {
    clearTimeout(this.#deadline);
    if (this.#complete) this.#link.unlink();
    else this.#link.abort();
  }

  /** Adds the request to an error about its reply. */
  explain(error: unknown): unknown {
    if (!(error instanceof InvalidReplyError)) return error;
    return new InvalidReplyError(`cannot ${describeTarget(this.#request.target)}: ${error.message}`, error.reason);
  }

  async #attempt(credentials: Credentials, operation: Operation | undefined): Promise<Incoming> {
    const { pool, responses, userAgent } = this.#channel;
    const { target, method, path, headers, body, guard } = this.#request;
    const { server } = credentials;
    const gzip = target.verb === 'list' && credentials.compression ? ACCEPT_GZIP : undefined;
    this.#host = server.host;
    let veto: unknown;
    let reply: Incoming;
    try {
      reply = await pool.send(credentials, {
        method,
        path: server.pathname.replace(/\/+$/, '') + path,
        headers: { 'user-agent': userAgent, accept: 'application/json', ...gzip, ...credentials.headers, ...headers },
        body,
        watch: target.verb === 'watch',
        signal: this.#link.signal,
        onSend: () => {
          try {
            guard?.();
          } catch (error) {
            throw (veto = error);
          }
          this.sent = true;
        },
      });
    } catch (error) {
      if (error === veto) throw error;
      if (error instanceof NotProcessedError) this.sent = false;
      // The certificates on disk may have been rotated.
      if (isTlsFailure(error)) this.#channel.credentials.invalidate(credentials);
      const failure = this.#broken(error);
      if (failure instanceof ConnectionError) responses.count(server.host, method, '<error>');
      throw failure;
    }

    responses.count(server.host, method, reply.status);
    if (operation)
      Object.assign(operation.attributes, { statusCode: reply.status, auditId: reply.headers['audit-id'] });
    if (reply.headers.warning) responses.warn(reply.headers.warning);
    if (reply.status >= 200 && reply.status < 300) return reply;
    if (reply.status < 500) this.sent = false;
    if (reply.status === 401) this.#channel.credentials.invalidate(credentials);
    const token = String(credentials.headers.authorization ?? '').split(' ')[1];
    const text = (await this.bytes(reply)).toString();
    const safeText = token && token.length >= 8 ? text.replaceAll(token, REDACTED) : text;
    const status = parseStatus(reply.status, reply.headers['content-type'] ?? '', safeText);
    const refusal = refusalOf(target, status, reply.headers['retry-after']);
    if (wasRefused(refusal)) this.sent = false;
    throw refusal;
  }

  /** A read is always safe to repeat; a write only if the server certainly did nothing with it. */
  #retryDelay(error: unknown, attempt: number): number | undefined {
    const { method, target } = this.#request;
    if (method !== 'GET' && this.sent) return undefined;
    if (error instanceof ConnectionError) {
      if (error.cause instanceof NotProcessedError) return 0;
      // A kept connection may have just been closed. Whoever watches has a back-off of their own.
      return error.sent && attempt === 1 && target.verb !== 'watch' ? 0 : undefined;
    }
    if (!(error instanceof ApiError)) return undefined;
    if (error.code === 401) return this.#unauthorized++ === 0 ? 0 : undefined;
    const { code, retryAfterMs = Infinity } = error;
    const spareMs = this.#startedAt + this.#timeoutMs - performance.now() - retryAfterMs;
    if ((code !== 429 && code !== 503) || spareMs <= 0) return undefined;
    // Requests that were turned away together would otherwise come back together, and be turned away again.
    return retryAfterMs + Math.random() * Math.min(retryAfterMs, spareMs / 2);
  }

  #timeout(): ConnectionError {
    const queued = !this.sent && this.#request.target.verb !== 'watch' && this.#channel.pool.isFull;
    const message = queued
      ? `it was not sent within ${this.#timeoutMs} ms, as this client's connections are full: send fewer requests at once`
      : `no answer from ${this.#host} within ${this.#timeoutMs} ms`;
    return this.#connectionError('Timeout', message);
  }

  #broken(thrown: unknown): unknown {
    if (this.#link.signal.aborted) return this.#link.signal.reason;
    const error: NodeJS.ErrnoException = toError(thrown);
    const what = this.sent ? `lost the connection to ${this.#host}` : `${this.#host} is out of reach`;
    return this.#connectionError('Unreachable', `${what} (${error.message || error.code})`, error);
  }

  #connectionError(reason: ConnectionError['reason'], message: string, cause?: Error): ConnectionError {
    const text = `cannot ${describeTarget(this.#request.target)}: ${message}`;
    return new ConnectionError(text, { reason, sent: this.sent, cause });
  }
}

/** A GET whose reply is read whole. */
export async function read<T>(
  channel: Channel,
  { target, path, signal, timeoutMs }: Pick<Request, 'target' | 'path' | 'signal' | 'timeoutMs'>,
  decode: (bytes: Buffer) => T,
): Promise<T> {
  const call = new Call(channel, { target, method: 'GET', path, signal, timeoutMs });
  try {
    return decode(await call.bytes(await call.open()));
  } catch (error) {
    throw call.explain(error);
  } finally {
    call.end();
  }
}

function isTlsFailure(error: unknown): boolean {
  return /CERT|SSL|TLS|SIGNATURE/.test((error as NodeJS.ErrnoException | undefined)?.code ?? '');
}
