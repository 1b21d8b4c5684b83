import { abortable, backoffDelay, linkSignals, pause, type Clock } from '@keelson/lifecycle';
import type { Backoff } from '@keelson/lifecycle/internal';

/** What has to be read to learn the outcome of a write: one object, a namespace, or with neither, the whole partition. */
export interface UnknownOutcome {
  readonly namespace?: string;
  readonly name?: string;
}

const MAX_DOUBTS = 1_000;
const READS_AT_ONCE = 16;
/** Passes wait for these reads, so the pause stays short. */
const BACKOFF: Backoff = { initialMs: 50, maxMs: 1_000 };
const CALM_MS = 5_000;
/** How long passes in other namespaces wait for these reads. */
const PATIENCE_MS = 1_000;

/**
 * Writes that got no usable response, until a live read has settled each. Every worker waits for that before its next pass,
 * so they share the reads: a failed write costs one, however many workers there are.
 */
export class UnknownOutcomes {
  readonly #open = new Map<string, UnknownOutcome & { readonly since: number }>();
  readonly #read: (doubt: UnknownOutcome, signal: AbortSignal) => Promise<void>;
  readonly #clock: Clock;
  readonly #closed = linkSignals();
  #round: Promise<void> | undefined;
  /** Until when `tryBriefly` waits, from its first call since there were none. */
  #patientUntil: number | undefined;
  /** Rounds in a row that failed or needed a list, and when the last of them ended. */
  #costly = { rounds: 0, endedAt: -Infinity };

  constructor(read: (doubt: UnknownOutcome, signal: AbortSignal) => Promise<void>, clock: Clock) {
    this.#read = read;
    this.#clock = clock;
  }

  get any(): boolean {
    return this.#open.size > 0;
  }

  add(given: UnknownOutcome): void {
    if (!this.any) this.#patientUntil = undefined;
    const doubt = this.#open.size < MAX_DOUBTS ? given : {};
    this.#open.set(idOf(doubt), { ...doubt, since: this.#clock.now() });
  }

  /** Everything was read at `time`. */
  dropBefore(time: number): void {
    for (const [id, { since }] of this.#open) if (since < time) this.#open.delete(id);
  }

  /** One object was read at `time`. */
  drop(doubt: UnknownOutcome, time: number): void {
    if ((this.#open.get(idOf(doubt))?.since ?? time) < time) this.#open.delete(idOf(doubt));
  }

  /** Resolves when those that were open at the call have been read. */
  async resolve(signal: AbortSignal): Promise<void> {
    const ids = [...this.#open.keys()];
    // A round that is under way may have begun too early for some of them, but the one after it cannot have.
    for (let rounds = this.#round ? 2 : 1; rounds > 0 && ids.some((id) => this.#open.has(id)); rounds--) {
      this.#round ??= this.#readAll().finally(() => (this.#round = undefined));
      await abortable(this.#round, signal);
    }
  }

  /** As `resolve`, for a caller that can do without. Reads that fail or hang cost all such callers one second together. */
  async tryBriefly(signal: AbortSignal): Promise<void> {
    const leftMs = (this.#patientUntil ??= this.#clock.now() + PATIENCE_MS) - this.#clock.now();
    if (leftMs <= 0 && this.#round) return;
    const waiting = linkSignals(signal);
    void this.resolve(waiting.signal).then(waiting.abort, waiting.abort);
    if (leftMs > 0) await pause(leftMs, waiting.signal, this.#clock);
    waiting.abort();
  }

  close(): void {
    this.#open.clear();
    this.#closed.abort();
  }

  async #readAll(): Promise<void> {
    const { signal } = this.#closed;
    const { rounds, endedAt } = this.#costly;
    const delayMs = endedAt + backoffDelay(BACKOFF, rounds) - this.#clock.now();
    if (delayMs > 0) await pause(delayMs, signal, this.#clock);

    const doubts = [...this.#open];
    let costly = doubts.some(([, { name }]) => !name);
    const read = async ([id, doubt]: (typeof doubts)[number]) => {
      await this.#read(doubt, signal);
      // Unless a later write has put it in doubt again.
      if (this.#open.get(id) === doubt) this.#open.delete(id);
    };
    try {
      while (doubts.length > 0) await Promise.all(doubts.splice(0, READS_AT_ONCE).map(read));
    } catch (error) {
      costly = true;
      throw error;
    } finally {
      const now = this.#clock.now();
      if (costly) this.#costly = { rounds: now - endedAt < CALM_MS ? rounds + 1 : 1, endedAt: now };
    }
  }
}

const idOf = ({ namespace = '', name = '' }: UnknownOutcome) => `${namespace}/${name}`;
