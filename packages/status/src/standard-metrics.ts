import type { Family } from './families.js';
import type { Sample } from './instruments.js';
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

function family(type: Family['type'], name: string, help: string, samples: () => Sample[]): Family {
  return { name, help, type, shape: 'built in', series: new Map([['', { samples }]]) };
}

/** Not prom-client's default metrics, which leave an event-loop monitor and a GC observer running. */
export function processFamilies(): Family[] {
  const single = (read: () => number) => () => [{ labels: {}, value: read() }];
  const cpuSeconds = () => {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1e6;
  };
  return [
    family(
      'counter',
      'process_cpu_seconds_total',
      'Total user and system CPU time spent in seconds.',
      single(cpuSeconds),
    ),
    family(
      'gauge',
      'process_resident_memory_bytes',
      'Resident memory size in bytes.',
      single(() => process.memoryUsage.rss()),
    ),
    family(
      'gauge',
      'process_start_time_seconds',
      'Start time of the process since the Unix epoch in seconds.',
      single(() => performance.timeOrigin / 1e3),
    ),
    family(
      'counter',
      'keelson_log_lines_dropped_total',
      'Log lines that could not be written to standard error.',
      single(() => standardError.dropped),
    ),
  ];
}

export function statusFamilies(status: Status): Family[] {
  const states = () =>
    status
      .snapshot()
      .components.flatMap(({ name, kind, state: current }) =>
        STATES.map((state) => ({ labels: { component: name, kind, state }, value: Number(state === current) })),
      );
  const durations = () => {
    const latest = new Map(status.snapshot().checkpoints.map(({ name, durationMs }) => [name, durationMs]));
    return [...latest].map(([checkpoint, durationMs]) => ({ labels: { checkpoint }, value: durationMs / 1e3 }));
  };
  return [
    family('gauge', 'keelson_component_state', '1 for the state that a component is in, and 0 for the others.', states),
    family('gauge', 'keelson_checkpoint_duration_seconds', 'How long a checkpoint took when last passed.', durations),
  ];
}
