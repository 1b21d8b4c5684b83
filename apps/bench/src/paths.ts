import { fileURLToPath } from 'node:url';

/** Resolves from the app's folder, which is one up from both this file and the bundle that it ends up in. */
export const inApp = (path: string): string => fileURLToPath(new URL(`../${path}`, import.meta.url));

/** Holds the built Go programs. It is safe to delete. */
export const CACHE_DIRECTORY = inApp('node_modules/.cache/keelson-bench');
