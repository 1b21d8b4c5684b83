// What Keelson's own packages share. They are versioned together, so this entry point is no part of the public API.
export { defer, type Deferred } from './deferred.js';
export { abortError } from './errors.js';
export { Instances } from './instances.js';
export { ownMetrics } from './metrics.js';
export { checkOptions, option, type OptionRule } from './options.js';
export { readDetails } from './details.js';
export { createLogGuard, guardLogger } from './log-guard.js';
export { createLogLimit } from './log-limit.js';
export { applyPolicy } from './policy.js';
export { awaitPrerequisites } from './prerequisite.js';
export { Readiness } from './readiness.js';
export { essentialStep, PROGRESS_LOG_MS, standaloneScope, startTogether, type Launch } from './scope.js';
export { SHUTDOWN_GRACE_MS } from './shutdown.js';
export { unlessAborted } from './signals.js';
export { checkNeeds, Stage } from './stages.js';
export { RETRY_BACKOFF } from './supervisor.js';
export { resolveTelemetry, trackComponent } from './telemetry.js';
export {
  causesOf,
  describeError,
  fieldOf,
  innerErrorsOf,
  isAbortOf,
  isError,
  messagesOf,
  refusePromise,
  textOf,
  toError,
  truncate,
} from './thrown.js';
export { Waiter } from './waiter.js';
export type { Verdict } from './policy.js';
export type { Setback } from './prerequisite.js';
export type { Backoff } from './backoff.js';
export type { Series } from './metrics.js';
export type {
  ComponentDeclaration,
  ComponentReporter,
  ComponentState,
  Leadership,
  PassedCheckpoint,
  StatusReporter,
} from './reporter.js';
export type { Fight, HotLoop, KeyStory, PassRecord } from './story.js';
export { watchEventLoop } from './event-loop.js';
export type { EventLoopState, LastTerm } from './reporter.js';
export { mergeCopies, ReplicatedGroup } from './replicated.js';
export type { ShardHolding } from './reporter.js';
