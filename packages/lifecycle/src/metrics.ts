export interface Series {
  readonly name: string;
  readonly help: string;
  /** Every series of one name has the same label names. Values must come from a bounded set. */
  readonly labels?: Readonly<Record<string, string>>;
}

export interface Counter {
  inc(amount?: number): void;
}

export interface Histogram {
  observe(value: number): void;
}

/** Each call binds one set of labels and shows that series at 0, so that counting costs no look-up. */
export interface Metrics {
  counter(series: Series): Counter;
  histogram(series: Series & { readonly buckets: readonly number[] }): Histogram;
  /** `read` is called at each scrape. Returns the undo, which removes the series. */
  gauge(series: Series, read: () => number): () => void;
}

export const noMetrics: Metrics = {
  counter: () => ({ inc() {} }),
  histogram: () => ({ observe() {} }),
  gauge: () => () => {},
};
