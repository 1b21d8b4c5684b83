import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { endToEndHeaders } from './caller.js';
import type { InjectedReply } from './fault.js';

const HIGH_WATER_BYTES = 1024 * 1024;

export type Part =
  | { kind: 'head'; status: number; headers: OutgoingHttpHeaders }
  | { kind: 'body'; chunk: Buffer }
  | { kind: 'end' | 'reset' };

/** A reply on its way to the caller. Parts keep their time of arrival, so that a delay shifts them and does not add up. */
export class ReplyQueue {
  readonly #parts: (Part & { at: number })[] = [];
  readonly #onPart: (part: Part) => void;
  #bytes = 0;
  #source: IncomingMessage | undefined;

  constructor(onPart: (part: Part) => void) {
    this.#onPart = onPart;
  }

  get first() {
    return this.#parts[0];
  }

  push(part: Part): void {
    this.#parts.push({ ...part, at: performance.now() });
    if (part.kind === 'body') this.#bytes += part.chunk.length;
    if (this.#bytes > HIGH_WATER_BYTES) this.#source?.pause();
    this.#onPart(part);
  }

  shift(): void {
    const part = this.#parts.shift();
    if (part?.kind === 'body') this.#bytes -= part.chunk.length;
    if (this.#bytes <= HIGH_WATER_BYTES) this.#source?.resume();
  }

  fillFromServer(response: IncomingMessage): void {
    this.#source = response;
    response.on('data', (chunk: Buffer) => this.push({ kind: 'body', chunk }));
    response.on('end', () => this.push({ kind: 'end' }));
    response.on('error', () => this.push({ kind: 'reset' }));
    this.push({ kind: 'head', status: response.statusCode!, headers: endToEndHeaders(response) });
  }

  fillWith({ status, headers = {}, body = '' }: InjectedReply): void {
    const isRaw = typeof body === 'string' || Buffer.isBuffer(body);
    const type = isRaw ? 'text/plain; charset=utf-8' : 'application/json';
    const given = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
    const chunk = Buffer.isBuffer(body) ? body : Buffer.from(isRaw ? body : JSON.stringify(body));
    this.push({ kind: 'head', status, headers: { 'content-type': type, ...given } });
    if (chunk.length > 0) this.push({ kind: 'body', chunk });
    this.push({ kind: 'end' });
  }
}
