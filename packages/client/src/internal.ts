// What Keelson's own packages share. They are versioned together, so this entry point is no part of the public API.
export { microTime } from './micro-time.js';
export { formatKey, parseKey } from './object.js';
export { createPacer } from './pacer.js';
export { resourceName, resourceOption, scopedKey } from './resource.js';
export { hasReached, isResourceVersion } from './resource-version.js';
export { formatLabelSelector, nameSelector } from './selector.js';
