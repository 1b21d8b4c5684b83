export { createCache } from './create-cache.js';
export { CacheBehindError, InvalidObjectError } from './errors.js';
export type { Cache, Informers } from './cache.js';
export type { Index, Informer, InformerEvent, Subscription } from './informer.js';
