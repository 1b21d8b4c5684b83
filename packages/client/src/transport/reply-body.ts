import type { IncomingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';

/** How much may wait for its reader before the stream is paused. */
const MAX_WAITING_BYTES = 256 * 1024;
/** A few milliseconds of parsing. */
const SLICE_BYTES = 64 * 1024;
/** The most that lingering delays the end of a streamed list. */
const LINGER_MS = 20;

/** Inflates a gzipped reply as it is read, so the limits on an object's size and on what waits hold for it too. */
export function bodyOf(stream: Readable, headers: IncomingHttpHeaders, isWhole: () => boolean): ReplyBody {
  if (headers['content-encoding'] !== 'gzip') return new ReplyBody(stream, isWhole);
  const inflated = createGunzip({ chunkSize: SLICE_BYTES });
  // Not `pipeline`, which would close an HTTP/2 stream from within its parser.
  stream.on('error', (error) => inflated.destroy(error)).on('close', () => inflated.end());
  // gzip ends with a checksum, and fails by itself when it is cut short.
  return new ReplyBody(stream.pipe(inflated), () => inflated.bytesWritten > 0);
}

/** The body of a reply, for one reader. A stream's own iterator would cost as much as the rest of a small request. */
export class ReplyBody {
  readonly #stream: Readable;
  readonly #chunks: Buffer[] = [];
  #bytes = 0;
  #maxBytes = MAX_WAITING_BYTES;
  #outcome: 'whole' | Error | undefined;
  /** A reader that waits for the body to end, or to outgrow `bytes`. */
  #waiting: { readonly bytes: number; wake(): void } | undefined;

  /** `isWhole` is asked when the stream ends. */
  constructor(stream: Readable, isWhole: () => boolean) {
    const cutShort = () => this.#finish(this.#outcome ?? new Error('the reply was cut short'));
    this.#stream = stream
      .on('data', (chunk: Buffer) => this.#add(chunk))
      // Ahead of Node's own listener, which destroys a finished stream and is there first if the reply came in one read.
      .prependListener('end', () => (isWhole() ? this.#finish('whole') : cutShort()))
      .on('error', (error) => this.#finish(error))
      .on('close', cutShort);
  }

  /** All of it, or `undefined` as soon as it is over `maxBytes`. Throws if the reply is cut short. */
  async whole(maxBytes: number): Promise<Buffer | undefined> {
    this.#maxBytes = maxBytes;
    await new Promise<void>((wake) => this.#waitFor(maxBytes, wake));
    if (this.#bytes > maxBytes) return undefined;
    if (this.#outcome instanceof Error) throw this.#outcome;
    return this.#chunks.length === 1 ? this.#chunks[0] : Buffer.concat(this.#chunks);
  }

  /**
   * The next few chunks, and none at the end. Throws after the last if the reply is cut short. Each slice comes in a turn
   * of its own: so a long reply leaves the event loop free, and the many frames of one read wake the reader once.
   * With `linger`, it waits a moment for a full slice. A list trickles in, and is cheaper to parse in long runs.
   */
  async slice(linger = false): Promise<Buffer[]> {
    if (linger) await this.#linger();
    await new Promise((resolve) => this.#waitFor(0, () => setImmediate(resolve)));
    if (this.#chunks.length === 0 && this.#outcome instanceof Error) throw this.#outcome;
    let count = 0;
    let bytes = 0;
    while (count < this.#chunks.length && bytes < SLICE_BYTES) bytes += this.#chunks[count++]!.length;
    this.#bytes -= bytes;
    return this.#chunks.splice(0, count);
  }

  async #linger(): Promise<void> {
    const timer = setTimeout(() => this.#wake(), LINGER_MS);
    await new Promise<void>((wake) => this.#waitFor(SLICE_BYTES, wake));
    clearTimeout(timer);
  }

  #waitFor(bytes: number, wake: () => void): void {
    if (this.#outcome || this.#bytes > bytes) return wake();
    this.#waiting = { bytes, wake };
    if (this.#stream.isPaused()) this.#stream.resume();
  }

  #add(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#bytes += chunk.length;
    if (this.#bytes > this.#maxBytes) this.#stream.pause();
    if (this.#bytes > (this.#waiting?.bytes ?? Infinity)) this.#wake();
  }

  #finish(outcome: 'whole' | Error): void {
    this.#outcome ??= outcome;
    this.#wake();
  }

  #wake(): void {
    this.#waiting?.wake();
    this.#waiting = undefined;
  }
}
