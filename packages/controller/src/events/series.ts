import { createHash, randomBytes } from 'node:crypto';
import { microTime } from '@keelson/client/internal';
import type { Clock } from '@keelson/lifecycle';

export interface Occurrence {
  readonly regarding: { apiVersion: string; kind: string; name: string; namespace?: string; uid?: string };
  readonly type: 'Normal' | 'Warning';
  readonly action: string;
  readonly reason: string;
  readonly note: string;
}

/** Equal occurrences are one Event with a count. */
export interface Series {
  readonly first: Occurrence;
  readonly eventTime: string;
  /** Makes the Event's name its own. */
  readonly suffix: string;
  count: number;
  /** The count that needs no more sending: it is on its way, stored, or refused. */
  sentCount: number;
  stored: boolean;
  seenAt: number;
  lastObservedTime: string;
}

const SERIES_IDLE_MS = 6 * 60_000;
/** How many different Events of one type an object can get at once, and how often one more. */
const BURST = 20;
const REFILL_MS = 5 * 60_000;
const HOUR_MS = 3_600_000;

/** Folds occurrences into a bounded number of Events for each object, within a fixed amount of memory. */
export class SeriesTable {
  readonly #series = new Map<string, Series>();
  /** For each object and type, when it will have its whole burst again. */
  readonly #refilledAt = new Map<string, number>();
  readonly #salt = randomBytes(8);
  readonly #clock: Clock;
  readonly #maxSize: number;

  constructor(clock: Clock, maxSize: number) {
    this.#clock = clock;
    this.#maxSize = maxSize;
  }

  /** Returns the series in which the occurrence was counted. */
  count(given: Occurrence): Series {
    const isNew = !this.#series.has(idOf(given));
    const occurrence = isNew && !this.#spend(given) ? overflowOf(given) : given;
    const series = this.#series.get(idOf(occurrence)) ?? this.#begin(occurrence);
    return Object.assign(series, { count: series.count + 1, seenAt: this.#clock.now(), lastObservedTime: microTime() });
  }

  /** Ends the series that have gone idle. Returns those whose count has yet to be sent. */
  sweep(): Series[] {
    const now = this.#clock.now();
    const unsent = [...this.#series.values()].filter(({ count, sentCount }) => count > sentCount);
    for (const [id, { seenAt }] of this.#series) if (now - seenAt > SERIES_IDLE_MS) this.#series.delete(id);
    for (const [id, refilledAt] of this.#refilledAt) if (refilledAt <= now) this.#refilledAt.delete(id);
    return unsent;
  }

  #spend({ regarding, type }: Occurrence): boolean {
    // What a full table begins is bounded in another way.
    if (this.#series.size >= this.#maxSize) return true;
    const [id, now] = [JSON.stringify([regarding, type]), this.#clock.now()];
    const refilledAt = Math.max(now, this.#refilledAt.get(id) ?? now) + REFILL_MS;
    if (refilledAt > now + BURST * REFILL_MS) return false;
    this.#refilledAt.delete(id);
    this.#refilledAt.set(id, refilledAt);
    if (this.#refilledAt.size > this.#maxSize) this.#refilledAt.delete(this.#refilledAt.keys().next().value!);
    return true;
  }

  /**
   * To evict a series for each new one would make every repeat a new Event, once there are more objects than places. So a
   * full table keeps what it has, and names the rest so that the server takes one an hour for each object and reason.
   */
  #begin(first: Occurrence): Series {
    const hasRoom = this.#series.size < this.#maxSize;
    const hour = Math.floor(this.#clock.now() / HOUR_MS);
    const seed = hasRoom ? randomBytes(8) : idOf({ ...first, note: String(hour) });
    const suffix = createHash('sha256').update(this.#salt).update(seed).digest('hex').slice(0, 16);
    const now = microTime();
    const series = {
      first,
      suffix,
      eventTime: now,
      lastObservedTime: now,
      count: 0,
      sentCount: 0,
      stored: false,
      seenAt: 0,
    };
    if (hasRoom) this.#series.set(idOf(first), series);
    return series;
  }
}

const idOf = ({ regarding, type, action, reason, note }: Occurrence) =>
  JSON.stringify([regarding, type, action, reason, note]);

function overflowOf({ regarding, type }: Occurrence): Occurrence {
  const note = `this object gets too many different ${type} Events, so further ones are only counted here`;
  return { regarding, type, action: 'Record', reason: 'TooManyEvents', note };
}
