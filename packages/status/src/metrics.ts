import type { Metrics, Telemetry } from '@keelson/lifecycle';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import type { Metric } from 'prom-client';
import { complainTo } from './complain.js';
import { placeSeries, type Declaration, type Family } from './families.js';
import {
  CounterInstrument,
  GaugeInstrument,
  HistogramInstrument,
  type Instrument,
  type Labels,
  type Sample,
} from './instruments.js';
import { statusRule, withMethod } from './option-rules.js';
import { processFamilies, statusFamilies } from './standard-metrics.js';
import type { Status } from './status.js';

export interface MetricsOptions {
  /** Adds `keelson_component_state` and `keelson_checkpoint_duration_seconds`. */
  readonly status?: Status;
  /** `log` hears of gauges that throw; without it they are process warnings. */
  readonly telemetry?: Partial<Telemetry>;
}

/** A prom-client `Registry`, by its shape. */
interface ForeignRegistry {
  getMetricsAsArray(): readonly { readonly name: string }[];
}

/** Give it to other packages as `telemetry.metrics`, and add series of your own with the same three calls. */
export interface MetricsRegistry extends Metrics {
  /** Adds what a prom-client registry holds to every scrape. Its `process_*` series replace ours. Returns the undo. */
  include(registry: ForeignRegistry): () => void;
  /** Everything, in Prometheus's text format. */
  render(): Promise<string>;
}

export function createMetrics(options: MetricsOptions = {}): MetricsRegistry {
  checkOptions('createMetrics', options, { status: statusRule, telemetry: option.object });
  const complain = complainTo(options.telemetry);
  const ofProcess = processFamilies();
  const builtIn = [...ofProcess, ...(options.status ? statusFamilies(options.status) : [])];
  const families = new Map(builtIn.map((family) => [family.name, family]));
  const included = new Set<ForeignRegistry>();
  const broken = new WeakSet<Instrument>();

  function bind<T extends Instrument>(type: Family['type'], series: Declaration, create: (labels: Labels) => T) {
    const { family, key, labels } = placeSeries(families, type, series);
    const instrument = (family.series.get(key) as T | undefined) ?? create(labels);
    family.series.set(key, instrument);
    return { instrument, remove: () => family.series.delete(key) };
  }

  /** One broken gauge costs the scrape only its own line, and the log one line until it mends. */
  function samplesOf(name: string, instrument: Instrument): Sample[] {
    try {
      const samples = instrument.samples();
      broken.delete(instrument);
      return samples;
    } catch (thrown) {
      if (!broken.has(instrument)) complain(`cannot read the metric ${name}`, thrown);
      broken.add(instrument);
      return [];
    }
  }

  async function render(): Promise<string> {
    // The package's main entry also loads its cluster, push gateway and OpenTelemetry parts: megabytes, for good.
    const { default: Registry } = await import('prom-client/lib/registry.js');
    const registry = new Registry();
    const register = (metric: object) => registry.registerMetric(metric as Metric);
    for (const foreign of included) foreign.getMetricsAsArray().forEach(register);
    for (const family of families.values()) {
      const { name, help, type } = family;
      if (ofProcess.includes(family) && registry.getSingleMetric(name)) continue;
      const values = [...family.series.values()].flatMap((instrument) => samplesOf(name, instrument));
      if (values.length > 0) register({ name, get: () => ({ name, help, type, values }) });
    }
    return registry.metrics();
  }

  return {
    counter: (series) => bind('counter', series, (labels) => new CounterInstrument(series.name, labels)).instrument,
    histogram: (series) =>
      bind('histogram', series, (labels) => new HistogramInstrument(series.name, labels, series.buckets)).instrument,
    gauge(series, read) {
      checkOptions(`gauge "${series?.name}"`, { read }, { read: option.required(option.function) });
      const { instrument, remove } = bind('gauge', series, (labels) => new GaugeInstrument(labels));
      const reader = { read };
      instrument.readers.add(reader);
      return () => {
        if (instrument.readers.delete(reader) && instrument.readers.size === 0) remove();
      };
    },
    include(registry) {
      checkOptions(
        'include',
        { registry },
        { registry: option.required(withMethod('a prom-client Registry', 'getMetricsAsArray')) },
      );
      included.add(registry);
      return () => void included.delete(registry);
    },
    render,
  };
}
