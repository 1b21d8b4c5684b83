import type { Metrics } from '@keelson/lifecycle';
import type { Priority } from './queue.js';

export interface Readings {
  readonly concurrency: number;
  depth(priority: Priority): number;
  /** How long each pass in progress has been running. */
  runningMs(): number[];
  troubles(): { failing: number; givenUp: number; hotLoops: number; fights: number };
}

const RECONCILE_BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 15, 30, 60];
const QUEUE_BUCKETS = [1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1, 10, 100, 1_000];
/** As controller-runtime numbers them. */
const PRIORITY_LABELS: Record<Priority, string> = { created: '100', changed: '0', background: '-100' };

const TROUBLES = {
  failing: ['failing_keys', 'Keys whose last pass failed.'],
  givenUp: ['given_up_keys', 'Failing keys that will not be retried.'],
  hotLoops: ['hot_loops', 'Keys that are slowed, since each pass causes the next.'],
  fights: ['fights', 'Children whose fields another writer keeps changing.'],
} as const;

export type ControllerMetrics = ReturnType<typeof createControllerMetrics>;

/** The series that controller-runtime has, so that existing dashboards work, and a few of its own. */
export function createControllerMetrics(metrics: Metrics, controller: string, readings: Readings) {
  const runtime = (name: string, help: string, labels = {}) => {
    return { name: `controller_runtime_${name}`, help, labels: { controller, ...labels } };
  };
  const queue = (name: string, help: string, labels = {}) => {
    return { name: `workqueue_${name}`, help, labels: { name: controller, controller, ...labels } };
  };
  const total = (result: string) => metrics.counter(runtime('reconcile_total', 'Reconciles, by result.', { result }));
  const seconds = () => readings.runningMs().map((ms) => ms / 1_000);

  metrics.gauge(runtime('max_concurrent_reconciles', 'Reconciles that may run at once.'), () => readings.concurrency);
  metrics.gauge(runtime('active_workers', 'Reconciles in progress.'), () => seconds().length);
  metrics.gauge(queue('unfinished_work_seconds', 'Time spent so far in the reconciles in progress.'), () =>
    seconds().reduce((sum, value) => sum + value, 0),
  );
  metrics.gauge(queue('longest_running_processor_seconds', 'Age of the oldest reconcile in progress.'), () =>
    seconds().reduce((max, value) => Math.max(max, value), 0),
  );
  for (const [priority, label] of Object.entries(PRIORITY_LABELS)) {
    metrics.gauge(queue('depth', 'Keys that are waiting.', { priority: label }), () =>
      readings.depth(priority as Priority),
    );
  }

  for (const [trouble, [name, help]] of Object.entries(TROUBLES)) {
    const read = () => readings.troubles()[trouble as keyof typeof TROUBLES];
    metrics.gauge({ name: `keelson_controller_${name}`, help, labels: { controller } }, read);
  }

  return {
    results: {
      success: total('success'),
      error: total('error'),
      requeue: total('requeue'),
      requeueAfter: total('requeue_after'),
    },
    errors: metrics.counter(runtime('reconcile_errors_total', 'Reconciles that failed.')),
    terminalErrors: metrics.counter(runtime('terminal_reconcile_errors_total', 'Failures that are not retried.')),
    timeouts: metrics.counter(runtime('reconcile_timeouts_total', 'Reconciles that timed out.')),
    time: metrics.histogram({
      ...runtime('reconcile_time_seconds', 'Time per reconcile.'),
      buckets: RECONCILE_BUCKETS,
    }),
    adds: metrics.counter(queue('adds_total', 'Keys added to the queue.')),
    retries: metrics.counter(queue('retries_total', 'Keys put back with back-off.')),
    waited: metrics.histogram({ ...queue('queue_duration_seconds', 'Time that a key waits.'), buckets: QUEUE_BUCKETS }),
    worked: metrics.histogram({ ...queue('work_duration_seconds', 'Time that a key takes.'), buckets: QUEUE_BUCKETS }),
  };
}
