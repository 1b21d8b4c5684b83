import type { Counter, Histogram } from '@keelson/lifecycle';
import { refusePromise } from '@keelson/lifecycle/internal';

export type Labels = Readonly<Record<string, string>>;

/** One line of a scrape, in the shape that prom-client's registry writes out. */
export interface Sample {
  readonly labels: Labels;
  readonly value: number;
  readonly metricName?: string;
}

/** One series. It keeps plain numbers: prom-client's own would check and hash the labels on every count. */
export interface Instrument {
  samples(): Sample[];
}

export class CounterInstrument implements Counter, Instrument {
  readonly #name: string;
  readonly #labels: Labels;
  #value = 0;

  constructor(name: string, labels: Labels) {
    this.#name = name;
    this.#labels = labels;
  }

  inc(amount = 1): void {
    if (!Number.isFinite(amount) || amount < 0) {
      throw new RangeError(`${this.#name}: a counter grows by a finite number from 0 up, got ${amount}`);
    }
    this.#value += amount;
  }

  samples(): Sample[] {
    return [{ labels: this.#labels, value: this.#value }];
  }
}

export class HistogramInstrument implements Histogram, Instrument {
  readonly #name: string;
  readonly #labels: Labels;
  readonly #bounds: readonly number[];
  readonly #counts: number[];
  #sum = 0;

  constructor(name: string, labels: Labels, buckets: readonly number[]) {
    this.#name = name;
    this.#labels = labels;
    this.#bounds = [...buckets, Infinity];
    this.#counts = this.#bounds.map(() => 0);
  }

  observe(value: number): void {
    if (!Number.isFinite(value)) throw new RangeError(`${this.#name}: can only observe a finite number, got ${value}`);
    let bucket = 0;
    while (value > this.#bounds[bucket]!) bucket++;
    this.#counts[bucket]!++;
    this.#sum += value;
  }

  samples(): Sample[] {
    const [name, labels] = [this.#name, this.#labels];
    let count = 0;
    const buckets = this.#bounds.map((bound, bucket) => ({
      metricName: `${name}_bucket`,
      labels: { ...labels, le: bound === Infinity ? '+Inf' : String(bound) },
      value: (count += this.#counts[bucket]!),
    }));
    return [
      ...buckets,
      { metricName: `${name}_sum`, labels, value: this.#sum },
      { metricName: `${name}_count`, labels, value: count },
    ];
  }
}

/** The latest reader answers, so a series can pass from one owner to the next whichever lets go first. */
export class GaugeInstrument implements Instrument {
  readonly readers = new Set<{ read: () => number }>();
  readonly #labels: Labels;

  constructor(labels: Labels) {
    this.#labels = labels;
  }

  samples(): Sample[] {
    const value = refusePromise('a gauge', [...this.readers].at(-1)?.read());
    if (typeof value !== 'number') throw new TypeError(`a gauge must return a number, got ${typeof value}`);
    return [{ labels: this.#labels, value }];
  }
}
