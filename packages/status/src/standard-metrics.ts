import { Counter, Gauge, type Metric } from 'prom-client';
import type { StateName } from './snapshot.js';
import { standardError } from './standard-error.js';
import type { Status } from './status.js';

const STATES = Object.keys({
  pending: 0,
  starting: 0,
  standby: 0,
  running: 0,
  degraded: 0,
  retrying: 0,
  failed: 0,
  stopping: 0,
  stopped: 0,
} satisfies Record<StateName, 0>);

type Reading = [labels: Record<string, string>, value: number];

/** A metric whose series are all read anew at each scrape. */
function collected(
  type: typeof Counter | typeof Gauge,
  name: string,
  help: string,
  labelNames: string[],
  read: () => Reading[],
) {
  const metric: Counter | Gauge = new type({
    name,
    help,
    labelNames,
    registers: [],
    collect() {
      metric.reset();
      for (const [labels, value] of read()) metric.inc(labels, value);
    },
  });
  return [name, metric] as const;
}

/** Not prom-client's default metrics, which leave an event-loop monitor and a GC observer running. */
export function processMetrics(): Map<string, Metric> {
  const single = (type: typeof Counter | typeof Gauge, name: string, help: string, read: () => number) =>
    collected(type, name, help, [], () => [[{}, read()]]);
  const cpuSeconds = () => {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1e6;
  };
  const startSeconds = () => performance.timeOrigin / 1e3;
  const dropped = () => standardError.dropped;
  return new Map([
    single(Counter, 'process_cpu_seconds_total', 'Total user and system CPU time spent in seconds.', cpuSeconds),
    single(Gauge, 'process_resident_memory_bytes', 'Resident memory size in bytes.', () => process.memoryUsage.rss()),
    single(
      Gauge,
      'process_start_time_seconds',
      'Start time of the process since the Unix epoch in seconds.',
      startSeconds,
    ),
    single(
      Counter,
      'keelson_log_lines_dropped_total',
      'Log lines that could not be written to standard error.',
      dropped,
    ),
  ]);
}

export function statusMetrics(status: Status): Map<string, Metric> {
  const states = () =>
    status
      .snapshot()
      .components.flatMap(({ name: component, kind, state: current }) =>
        STATES.map((state): Reading => [{ component, kind, state }, Number(state === current)]),
      );
  const durations = () => {
    const latest = new Map(status.snapshot().checkpoints.map(({ name, durationMs }) => [name, durationMs]));
    return [...latest].map(([checkpoint, durationMs]): Reading => [{ checkpoint }, durationMs / 1e3]);
  };
  const stateHelp = '1 for the state that a component is in, and 0 for the others.';
  const durationHelp = 'How long a checkpoint took when last passed.';
  const build = (): Reading[] => [[{ version: '', ...status.snapshot().build }, 1]];
  return new Map([
    collected(
      Gauge,
      'keelson_build_info',
      'Always 1, with the versions as labels.',
      ['version', 'keelson', 'node'],
      build,
    ),
    collected(Gauge, 'keelson_component_state', stateHelp, ['component', 'kind', 'state'], states),
    collected(Gauge, 'keelson_checkpoint_duration_seconds', durationHelp, ['checkpoint'], durations),
  ]);
}
