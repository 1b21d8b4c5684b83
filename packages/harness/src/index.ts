export { explore, type Exploration, type ExploreOptions, type Finding } from './explore/explore.js';
export type { OperatorModule, Settings } from './module.js';
export { startOperator, type HarnessOptions, type RunningOperator } from './start-operator.js';
export type { TestCluster } from './test-cluster.js';
