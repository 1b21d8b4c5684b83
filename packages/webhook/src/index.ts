export { createWebhookServer, type WebhookServer } from './server.js';
export type { CertificateFiles, SelfManagedCertificates, WebhookServerOptions } from './options.js';
export type { AdmissionOptions, Webhooks } from './webhooks.js';
export { deny, type Denial } from './denial.js';
export type {
  AdmissionContext,
  AdmissionRequest,
  MutatingHandler,
  MutationRequest,
  Operation,
  UserInfo,
  ValidatingHandler,
} from './admission-request.js';
export type { Conversion, ConversionContext, Converted } from './conversion.js';
