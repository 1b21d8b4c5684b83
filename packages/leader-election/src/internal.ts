// What Keelson's own packages share. They are versioned together, so this entry point is no part of the public API.
export { createElection, electsLeader, type LeaderElectionOptions } from './election.js';
export type { TermsOptions, TermWork, Won } from './terms.js';
export { fenceKeyOf } from './fence-policy.js';
export type { ShardingOptions, ShardWork } from './shards/group.js';
export type { Shard } from './term.js';
