export { createWebhookServer, type WebhookServer } from './server.js';
export type { Webhooks } from './webhooks.js';
export { deny, type Denial } from './denial.js';
export type { AdmissionRequest, MutatingHandler, MutationRequest, ValidatingHandler } from './admission-request.js';
export type { Conversion, ConversionContext } from './conversion.js';
