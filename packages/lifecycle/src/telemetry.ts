import { backoffDelay, type Backoff } from './backoff.js';
import { systemClock, type Clock } from './clock.js';
import { guardLogger } from './log-guard.js';
import { silentLogger, type Logger } from './logger.js';
import { noMetrics, type Metrics } from './metrics.js';
import { noStatus, type ComponentDeclaration, type ComponentReporter, type StatusReporter } from './reporter.js';
import { textOf } from './thrown.js';
import { createTracer, type Tracer } from './tracer.js';

/** How a package logs, counts, reports its state and tells the time. Every factory takes one as `telemetry`. */
export interface Telemetry {
  readonly log: Logger;
  readonly metrics: Metrics;
  readonly status: StatusReporter;
  readonly clock: Clock;
  readonly tracer: Tracer;
}

/** Fills the gaps: what is not given is dropped, and time is the system's. Logging through the result never throws. */
export function resolveTelemetry(given: Partial<Telemetry> = {}): Telemetry {
  const {
    log = silentLogger,
    metrics = noMetrics,
    status = noStatus,
    clock = systemClock,
    tracer = createTracer(),
  } = given;
  return { log: guardLogger(log), metrics, status, clock, tracer };
}

const REPEAT_LOG: Backoff = { initialMs: 30_000, maxMs: 3_600_000 };

/** Declares a component, and logs its troubles and recoveries. The same trouble is logged ever more rarely. */
export function trackComponent(
  { log, status, clock }: Telemetry,
  declaration: ComponentDeclaration,
): ComponentReporter {
  const reporter = status.component(declaration);
  const component = declaration.name;
  let logged = { at: -Infinity, message: '', times: 0 };
  let owesRecovery = false;
  return {
    remove: () => reporter.remove(),
    set(next) {
      reporter.set(next);
      if (next.state === 'failed') {
        log.error({ component, err: next.error }, `${component} failed`);
      } else if ('error' in next) {
        const message = textOf(next.error, 'message') ?? '';
        const times = owesRecovery && message === logged.message ? logged.times : 0;
        if (clock.now() - logged.at < backoffDelay(REPEAT_LOG, Math.max(times, 1))) return;
        logged = { at: clock.now(), message, times: times + 1 };
        owesRecovery = true;
        log.warn({ component, err: next.error }, `${component} is ${next.state}`);
      } else if (owesRecovery && (next.state === 'running' || next.state === 'standby')) {
        owesRecovery = false;
        log.info({ component }, `${component} has recovered`);
      }
    },
  };
}
