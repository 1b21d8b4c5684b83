// What Keelson's own packages share. They are versioned together, so this entry point is no part of the public API.
export { createElection, type LeaderElectionOptions } from './election.js';
export type { TermsOptions, TermWork } from './terms.js';
