export { createHooks, type Hooks, type HooksOptions } from './hooks.js';
export { HookError } from './errors.js';
export type { HookContext } from './hook.js';
export type { Provided } from './provided.js';
