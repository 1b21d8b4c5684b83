export { createElector } from './lease-elector.js';
export { leaseAccess } from './access.js';
export type { ElectionOptions, ElectorOptions } from './options.js';
export { createSoleElector, type SoleElectorOptions } from './sole-elector.js';
export type { Elector, ReleaseOptions, Tenure } from './elector.js';
export { TermEndedError, type Term, type TermEndReason } from './term.js';
export { FENCE_EXTRAS, fencePolicy, type FenceManifest } from './fence-policy.js';
