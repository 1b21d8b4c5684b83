import type { Metrics, Telemetry } from '@keelson/lifecycle';
import { checkOptions, option, refusePromise, type Series } from '@keelson/lifecycle/internal';
import { Counter, Gauge, Histogram, Registry, type Metric } from 'prom-client';
import { complainTo } from './complain.js';
import { statusRule, withMethod } from './option-rules.js';
import { checkSeries } from './series.js';
import { processMetrics, statusMetrics } from './standard-metrics.js';
import { serveMetrics, type Status } from './status.js';

export interface MetricsOptions {
  /** Adds `keelson_component_state` and `keelson_checkpoint_duration_seconds`. Its `handler` then serves `/metrics`. */
  readonly status?: Status;
  /** `log` hears of gauges that throw; without it they are process warnings. */
  readonly telemetry?: Partial<Telemetry>;
}

/** A prom-client `Registry`, by its shape. */
interface ForeignRegistry {
  getMetricsAsArray(): readonly { readonly name: string }[];
}

interface OwnRegistry {
  registerMetric(metric: never): void;
  removeSingleMetric(name: string): void;
}

/** Give it to other packages as `telemetry.metrics`, and add series of your own with the same three calls. */
export interface MetricsRegistry extends Metrics {
  /** Adds what a prom-client registry holds to every scrape. Its `process_*` series replace ours. Returns the undo. */
  include(registry: ForeignRegistry): () => void;
  /** Puts these series, and all later ones, into a prom-client registry, but for `process_*`. Returns the undo. */
  exportTo(registry: OwnRegistry): () => void;
  /** Everything, in Prometheus's text format. */
  render(): Promise<string>;
}

type Labels = Record<string, string>;

/** One who asked for a series. That of a gauge reads it. */
interface Owner {
  readonly read?: () => number;
  broken?: boolean;
}

/** Every series of one name, each with its owners. */
interface Family<M extends Metric = Metric> {
  readonly metric: M;
  /** What all its series must agree on, in words. */
  readonly shape: string;
  readonly series: Map<string, { readonly labels: Labels; readonly owners: Set<Owner> }>;
}

export function createMetrics(options: MetricsOptions = {}): MetricsRegistry {
  checkOptions('createMetrics', options, { status: statusRule, telemetry: option.object });
  const complain = complainTo(options.telemetry);
  const ofProcess = processMetrics();
  const ofStatus = options.status ? statusMetrics(options.status) : new Map<string, Metric>();
  const families = new Map<string, Family>();
  const included = new Set<ForeignRegistry>();
  /** For each registry, the names that were put into it. */
  const exported = new Map<OwnRegistry, Set<string>>();

  /** A name that the registry has already stays its own. */
  function exportMetric(name: string, metric: Metric): void {
    for (const [registry, names] of exported) {
      try {
        registry.registerMetric(metric as never);
        names.add(name);
      } catch (thrown) {
        complain(`cannot export the metric ${name}`, thrown);
      }
    }
  }

  /** Finds or makes the metric, and keeps the series until its last owner lets go. */
  function bind<M extends Metric>(shape: string, { name, labels: given }: Series, owner: Owner, create: () => M) {
    const taken = ofProcess.has(name) || ofStatus.has(name) ? 'built in' : (families.get(name)?.shape ?? shape);
    if (taken !== shape) throw new Error(`metric "${name}" is already ${taken}, so it cannot be ${shape}`);
    const family: Family<M> = (families.get(name) as Family<M> | undefined) ?? {
      metric: create(),
      shape,
      series: new Map(),
    };
    const labels = { ...given };
    const key = JSON.stringify(Object.entries(labels).sort());
    const owners = family.series.get(key)?.owners ?? new Set<Owner>();
    if (!families.has(name)) exportMetric(name, family.metric);
    families.set(name, family);
    family.series.set(key, { labels, owners: owners.add(owner) });
    const remove = () => {
      if (!owners.delete(owner) || owners.size > 0) return;
      family.series.delete(key);
      family.metric.remove(labels);
      if (family.series.size > 0) return;
      families.delete(name);
      for (const [registry, names] of exported) if (names.delete(name)) registry.removeSingleMetric(name);
    };
    return { metric: family.metric, labels, isFirst: owners.size === 1, isBound: () => owners.has(owner), remove };
  }

  /** One broken gauge costs the scrape only its own reading, and the log one line until it mends. */
  function readingOf(name: string, owner: Owner): number[] {
    try {
      const value = refusePromise('a gauge', owner.read?.());
      if (typeof value !== 'number') throw new TypeError(`a gauge must return a number, got ${typeof value}`);
      owner.broken = false;
      return [value];
    } catch (thrown) {
      if (!owner.broken) complain(`cannot read the metric ${name}`, thrown);
      owner.broken = true;
      return [];
    }
  }

  function collect(gauge: Gauge, name: string, combine: 'sum' | 'max' = 'sum'): void {
    for (const { labels, owners } of families.get(name)?.series.values() ?? []) {
      const readings = [...owners].flatMap((owner) => readingOf(name, owner));
      if (readings.length === 0) gauge.remove(labels);
      else gauge.set(labels, combine === 'max' ? Math.max(...readings) : readings.reduce((sum, next) => sum + next));
    }
  }

  async function render(): Promise<string> {
    const registry = new Registry();
    for (const foreign of included)
      for (const metric of foreign.getMetricsAsArray()) registry.registerMetric(metric as never);
    for (const [name, metric] of ofProcess) if (!registry.getSingleMetric(name)) registry.registerMetric(metric);
    for (const metric of ofStatus.values()) registry.registerMetric(metric);
    for (const { metric } of families.values()) registry.registerMetric(metric);
    return registry.metrics();
  }

  if (options.status) serveMetrics(options.status, { render });
  return {
    counter(series) {
      const shape = checkSeries('counter', series);
      const { metric, labels, isBound, remove } = bind(shape, series, {}, () => new Counter(configOf(series)));
      const bound = metric.labels(labels);
      bound.inc(0);
      return { inc: (amount = 1) => void (isBound() && bound.inc(amount)), remove };
    },
    histogram(series) {
      const shape = checkSeries('histogram', series);
      const create = () => new Histogram({ ...configOf(series), buckets: [...series.buckets] });
      const { metric, labels, isFirst, isBound, remove } = bind(shape, series, {}, create);
      const bound = metric.labels(labels);
      if (isFirst) metric.zero(labels);
      return { observe: (value) => void (isBound() && bound.observe(value)), remove };
    },
    gauge(series, read) {
      const shape = checkSeries('gauge', series);
      checkOptions(`gauge "${series.name}"`, { read }, { read: option.required(option.function) });
      return bind(shape, series, { read }, () => {
        const gauge: Gauge = new Gauge({
          ...configOf(series),
          collect: () => collect(gauge, series.name, series.combine),
        });
        return gauge;
      }).remove;
    },
    include(registry) {
      const rule = option.required(withMethod('a prom-client Registry', 'getMetricsAsArray'));
      checkOptions('include', { registry }, { registry: rule });
      included.add(registry);
      return () => void included.delete(registry);
    },
    exportTo(registry) {
      const rule = option.required(withMethod('a prom-client Registry', 'registerMetric'));
      checkOptions('exportTo', { registry }, { registry: rule });
      const names = new Set<string>();
      exported.set(registry, names);
      for (const [name, metric] of [...ofProcess, ...ofStatus])
        if (!name.startsWith('process_')) exportMetric(name, metric);
      for (const [name, { metric }] of families) exportMetric(name, metric);
      return () => void (exported.delete(registry) && names.forEach((name) => registry.removeSingleMetric(name)));
    },
    render,
  };
}

/** With no `registers`, prom-client would add the metric to its process-wide registry. */
const configOf = ({ name, help, labels = {} }: Series) => ({
  name,
  help,
  labelNames: Object.keys(labels),
  registers: [],
});
