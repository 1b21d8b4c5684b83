export { createStatus, type Status, type StatusOptions } from './status.js';
export type { ComponentSnapshot, StatusSnapshot } from './snapshot.js';
export type { Check, CheckOptions } from './checks.js';
export type { CheckResult, Probe, ProbeOptions } from './probes.js';
export { createMetrics, type MetricsOptions, type MetricsRegistry } from './metrics.js';
export { createStatusServer, type StatusServer, type StatusServerOptions } from './server.js';
export { createLogger, type LoggerOptions } from './logger.js';
