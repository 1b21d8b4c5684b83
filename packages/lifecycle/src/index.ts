export { createGroup, type Group, type RunnableHandle } from './group.js';
export { createService, type Service, type ServiceOptions } from './service.js';
export { ComponentError, StartError, StopError, type Failure } from './errors.js';
export type { FailurePolicy } from './policy.js';
export type { Prerequisite } from './prerequisite.js';
export type { RunContext, Runnable, RunnableOptions } from './runnable.js';
export type { Scope } from './scope.js';

export { backoffDelay } from './backoff.js';
export { pause, repeat, type Clock } from './clock.js';
export { createManualClock, type ManualClock } from './manual-clock.js';
export { abortable, linkSignals, onAbort, whenAborted, type LinkedSignal } from './signals.js';

export type { Logger } from './logger.js';
export type { Counter, Histogram, Metrics } from './metrics.js';
export type { ComponentDetails } from './reporter.js';
export type { Telemetry } from './telemetry.js';
export type { Interceptor, Operation, Tracer } from './tracer.js';
