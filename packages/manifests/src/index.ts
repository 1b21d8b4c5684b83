export { customResourceDefinition } from './crd.js';
export { generateManifests, type Manifests } from './generate.js';
export type { Manifest } from './manifest.js';
export type { ManifestOptions, OperatorDeclarations } from './options.js';
export type { PolicyRule } from './options.js';
export { SchemaError } from '@keelson/client';
