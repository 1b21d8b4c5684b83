export { FENCE_EXTRAS, fencePolicy, type FenceManifest } from './fence-policy.js';
