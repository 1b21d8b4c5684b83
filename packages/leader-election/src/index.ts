export { createElector } from './lease-elector.js';
export { createSoleElector } from './sole-elector.js';
export type { Elector, Tenure } from './elector.js';
export { TermEndedError, type ShardTerm, type Term, type TermEndReason } from './term.js';
export { FENCE_EXTRAS, fencePolicy } from './fence-policy.js';
