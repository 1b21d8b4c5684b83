// What Keelson's own packages share. They are versioned together, so this entry point is no part of the public API.
export { AccessList } from './access-list.js';
export { checkKubeconfig, isSameCluster, locationOf } from './api-client.js';
export { runsInPod, type Location } from './credentials/location.js';
export { asMetadataOnly, realKindOf } from './metadata-only.js';
export { microTime } from './micro-time.js';
export { missingFields } from './missing-fields.js';
export { accessIn, isSelection, namesOf, namespacesOption } from './namespaces.js';
export { formatKey, parseKey } from './object.js';
export { createPacer } from './pacer.js';
export { resourceName, resourceOption, scopedKey } from './resource.js';
export { hasReached, isResourceVersion } from './resource-version.js';
export type { MissingField } from './schema-gaps.js';
export { withoutSecrets } from './secret-text.js';
export { formatLabelSelector, nameSelector } from './selector.js';
export { withoutStringData } from './string-data.js';
export { markTransformed } from './transformed.js';
