// What Keelson's own packages share. They are versioned together, so this entry point is no part of the public API.
export { createObservability, OBSERVABILITY_RULES, type ObservabilityOptions } from './observability.js';
