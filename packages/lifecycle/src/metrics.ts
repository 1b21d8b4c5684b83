export interface Series {
  readonly name: string;
  readonly help: string;
  /** Every series of one name has the same label names. Values must come from a bounded set. */
  readonly labels?: Readonly<Record<string, string>>;
}

export interface Counter {
  inc(amount?: number): void;
  /** The series goes when all who asked for it have called this. */
  remove(): void;
}

export interface Histogram {
  observe(value: number): void;
  remove(): void;
}

/** Each call binds one set of labels and shows that series at 0. Parts that ask for the same series share it. */
export interface Metrics {
  counter(series: Series): Counter;
  histogram(series: Series & { readonly buckets: readonly number[] }): Histogram;
  /** `read` is called at each scrape, and the readings of one series are added up by default. Returns the undo. */
  gauge(series: Series & { readonly combine?: 'sum' | 'max' }, read: () => number): () => void;
}

export const noMetrics: Metrics = {
  counter: () => ({ inc() {}, remove() {} }),
  histogram: () => ({ observe() {}, remove() {} }),
  gauge: () => () => {},
};

/** For a part that can be removed: `removeAll` takes away every series that is still bound through the result. */
export function ownMetrics(metrics: Metrics): Metrics & { removeAll(): void } {
  const undos = new Set<() => void>();
  function own(remove: () => void): () => void {
    const undo = () => void (undos.delete(undo) && remove());
    undos.add(undo);
    return undo;
  }
  return {
    counter(series) {
      const counter = metrics.counter(series);
      return { inc: (amount) => counter.inc(amount), remove: own(() => counter.remove()) };
    },
    histogram(series) {
      const histogram = metrics.histogram(series);
      return { observe: (value) => histogram.observe(value), remove: own(() => histogram.remove()) };
    },
    gauge: (series, read) => own(metrics.gauge(series, read)),
    removeAll: () => undos.forEach((undo) => undo()),
  };
}
