export { customResourceDefinition } from './crd.js';
export { generateManifests, type Manifests } from './generate.js';
export { generateHelmChart } from './helm.js';
export type { Manifest } from './manifest.js';
export type { ManifestOptions } from './options.js';
export { SchemaError } from '@keelson/client';
