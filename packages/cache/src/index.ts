export { createCache, type CacheOptions } from './create-cache.js';
export { CacheBehindError, InvalidObjectError } from './errors.js';
export type { Cache, Informers, Inheritance } from './cache.js';
export type {
  Index,
  Indexer,
  Informer,
  InformerEvent,
  InformerHandler,
  InformerOptions,
  InformerScope,
  SubscribeOptions,
  Subscription,
} from './informer.js';
