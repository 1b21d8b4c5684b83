export { createStatus, type Status } from './status.js';
export type { ComponentSnapshot, StatusSnapshot } from './snapshot.js';
export type { Check } from './checks.js';
export { createMetrics, type MetricsRegistry } from './metrics.js';
export { createStatusServer, type StatusServer } from './server.js';
export { createLogger } from './logger.js';
