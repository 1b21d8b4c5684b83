import { getHeapStatistics } from 'node:v8';
import { onAbort } from '@keelson/lifecycle';
import { HttpError } from './review.js';

const MIB = 1024 * 1024;
const MAX_DEPTH = 500;
/** What the text and each value take of the heap, once parsed, copied and compared. Time grows with the same two. */
const COST_PER_BYTE = 6;
const COST_PER_TOKEN = 128;
/** A review that costs more than this holds up the event loop for long enough that the next must wait. */
const HEAVY = 4 * MIB;
/** Room that only small reviews get, so that large ones cannot hold them up. */
const SMALL_RESERVE = 16 * MIB;
const REST_MS = 100;
const [QUOTE, BACKSLASH, COMMA, OPEN_BRACKET, CLOSE_BRACKET, OPEN_BRACE, CLOSE_BRACE] = Buffer.from('"\\,[]{}');

/**
 * Bounds the reviews in progress by what they cost. A megabyte of `{}` costs fifty times what a megabyte of text does, and
 * a run of such reviews must leave the event loop time to renew the Lease.
 */
export class Budget {
  readonly #total: number;
  readonly #waiting = new Set<{ readonly cost: number; admit(): void }>();
  #spent = 0;
  #resting: NodeJS.Timeout | undefined;

  constructor(total = Math.min(256 * MIB, getHeapStatistics().heap_size_limit / 2)) {
    this.#total = total;
  }

  /** Resolves when there is room to parse the body. It counts until `signal` aborts. */
  async enter(body: Buffer, signal: AbortSignal): Promise<void> {
    const cost = costOf(body);
    if (cost > this.#total) {
      const [needed, allowed] = [cost, this.#total].map((bytes) => Math.round(bytes / MIB));
      throw new HttpError(
        413,
        `the review holds too many values: they would take ${needed} MiB, and the limit is ${allowed}`,
      );
    }
    // Small reviews, which are nearly all, never wait, unless very many are in progress.
    if (cost < HEAVY && this.#spent + cost <= this.#total + SMALL_RESERVE) {
      this.#spent += cost;
      return void onAbort(signal, () => this.#leave(cost));
    }
    await new Promise<void>((resolve, reject) => {
      const waiter = { cost, admit: resolve };
      this.#waiting.add(waiter);
      if (!this.#resting) this.#admitNext();
      onAbort(signal, () => {
        if (this.#waiting.delete(waiter))
          reject(new HttpError(503, 'too many large reviews are in progress: try again'));
        else this.#spent -= cost;
        this.#rest();
      });
    });
  }

  #leave(cost: number): void {
    this.#spent -= cost;
    if (!this.#resting) this.#admitNext();
  }

  #admitNext(): void {
    const [next] = this.#waiting;
    if (!next || this.#spent + next.cost > this.#total) return;
    this.#waiting.delete(next);
    this.#spent += next.cost;
    next.admit();
    this.#rest();
  }

  /** In real time whatever the clock, as it is the real event loop that needs the rest. */
  #rest(): void {
    clearTimeout(this.#resting);
    this.#resting = setTimeout(() => {
      this.#resting = undefined;
      this.#admitNext();
    }, REST_MS).unref();
  }
}

function costOf(body: Buffer): number {
  let [tokens, depth, inString] = [0, 0, false];
  for (let at = 0; at < body.length; at++) {
    const byte = body[at];
    if (byte === BACKSLASH) at++;
    else if (byte === QUOTE) inString = !inString;
    else if (inString) continue;
    else if (byte === COMMA) tokens++;
    else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) depth--;
    else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) {
      tokens++;
      if (++depth > MAX_DEPTH) throw new HttpError(413, `the review is nested more than ${MAX_DEPTH} deep`);
    }
  }
  return body.length * COST_PER_BYTE + tokens * COST_PER_TOKEN;
}
