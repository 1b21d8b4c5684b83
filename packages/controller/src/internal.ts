// What Keelson's own packages share. They are versioned together, so this entry point is no part of the public API.
export { createClusters, type Cluster, type ClusterOptions } from './clusters.js';
export {
  createControllerSet,
  type ControllerHandle,
  type Controllers,
  type Cached,
  type Placement,
  type RunOn,
} from './controller-set.js';
