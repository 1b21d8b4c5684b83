export { createCache, type Cache, type CacheOptions, type Informers, type Inheritance } from './cache.js';
export type {
  Index,
  Indexer,
  Informer,
  InformerEvent,
  InformerHandler,
  InformerOptions,
  InformerScope,
  Subscription,
} from './informer.js';
