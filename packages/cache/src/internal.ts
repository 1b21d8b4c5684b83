// What Keelson's own packages share. They are versioned together, so this entry point is no part of the public API.
export { ControllerView, type NamespaceState } from './controller-view.js';
export { createMultiClusterCache, type MultiClusterCache } from './create-cache.js';
export type { DeclaredOptions } from './definition.js';
export { isBehind } from './errors.js';
export { needOf } from './strict-reads.js';
export type { InformerScope } from './informer.js';
export { freezeDeep } from './freeze.js';
export { checkSpec } from './transformer.js';
export type { ShardTerms } from './shard-terms.js';
export type { ShardCatchUp, Sharding, ShardKey } from './sharding.js';
