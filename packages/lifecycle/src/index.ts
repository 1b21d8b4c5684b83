export { createGroup, type Group, type GroupOptions, type RunnableHandle } from './group.js';
export { createService, type Service, type ServiceOptions } from './service.js';
export { ComponentError, StartError, StopError, type Failure } from './errors.js';
export type { FailedAttempt, FailureAction, FailurePolicy, Verdict } from './policy.js';
export type { Prerequisite, Setback } from './prerequisite.js';
export type { RunContext, Runnable, RunnableOptions } from './runnable.js';
export type { Scope } from './scope.js';
export type { StopScope } from './shutdown.js';

export { backoffDelay, type Backoff } from './backoff.js';
export { pause, repeat, type Clock } from './clock.js';
export { createManualClock, type ManualClock } from './manual-clock.js';
export { abortable, linkSignals, onAbort, whenAborted, type LinkedSignal } from './signals.js';

export type { Logger } from './logger.js';
export type { Counter, Histogram, Metrics, Series } from './metrics.js';
export type {
  ComponentDeclaration,
  ComponentDetails,
  ComponentReporter,
  ComponentState,
  Leadership,
  PassedCheckpoint,
  StatusReporter,
} from './reporter.js';
export type { Telemetry } from './telemetry.js';
