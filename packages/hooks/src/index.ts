export { createHooks, type HookRegistry, type Hooks, type HooksOptions } from './hooks.js';
export { HookError } from './errors.js';
export type { CheckpointOptions } from './checkpoint.js';
export type { HookContext, HookOptions } from './hook.js';
export type { Provided } from './provided.js';
