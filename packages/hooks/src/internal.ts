// What Keelson's own packages share. They are versioned together, so this entry point is no part of the public API.
export type { HookContext, HookOptions } from './hook.js';
export { ReplicatedHooks } from './replicated.js';
