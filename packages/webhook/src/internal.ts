// What Keelson's own packages share. They are versioned together, so this entry point is no part of the public API.
export { createOperatorWebhooks, type OperatorWebhookOptions } from './operator-webhooks.js';
export type { ConversionWait } from './conversion-reach.js';
