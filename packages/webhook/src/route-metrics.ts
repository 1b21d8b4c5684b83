import type { Counter, Telemetry } from '@keelson/lifecycle';

const LATENCY_BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10];

export interface RouteMetrics {
  /** Counts a request as in flight until the returned function is given its HTTP status. */
  begin(): (status: number) => void;
  remove(): void;
}

/** The series of one path, under the names that controller-runtime's dashboards read. */
export function createRouteMetrics({ metrics, clock }: Telemetry, webhook: string): RouteMetrics {
  const totals = new Map<number, Counter>();
  const total = (status: number) => {
    const counter =
      totals.get(status) ??
      metrics.counter({
        name: 'controller_runtime_webhook_requests_total',
        help: 'Webhook requests, by HTTP status.',
        labels: { webhook, code: String(status) },
      });
    totals.set(status, counter);
    return counter;
  };
  [200, 500].forEach(total);
  const latency = metrics.histogram({
    name: 'controller_runtime_webhook_latency_seconds',
    help: 'How long webhook requests took to answer.',
    labels: { webhook },
    buckets: LATENCY_BUCKETS,
  });
  let inFlight = 0;
  const remove = metrics.gauge(
    {
      name: 'controller_runtime_webhook_requests_in_flight',
      help: 'Webhook requests being answered.',
      labels: { webhook },
    },
    () => inFlight,
  );
  return {
    remove,
    begin() {
      const startedAt = clock.now();
      inFlight++;
      return (status) => {
        inFlight--;
        total(status).inc();
        latency.observe((clock.now() - startedAt) / 1000);
      };
    },
  };
}
