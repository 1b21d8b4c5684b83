import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { SERVICE_ACCOUNT_DIRECTORY } from '../protocol.js';

/** Moves the service account's folder under `root` for this process, so that the in-cluster path runs with no privilege. */
export function redirectPodFiles(root: string): void {
  const redirect = (path: unknown) =>
    typeof path === 'string' && path.startsWith(SERVICE_ACCOUNT_DIRECTORY) ? root + path : path;
  function patch(module: object, ...names: string[]): void {
    const functions = module as Record<string, (...args: unknown[]) => unknown>;
    for (const name of names) {
      const original = functions[name]!;
      functions[name] = (path, ...rest) => original(redirect(path), ...rest);
    }
  }
  patch(fs, 'existsSync', 'createReadStream', 'readFileSync');
  patch(fs.promises, 'access', 'open', 'readFile', 'stat');
  syncBuiltinESMExports();
}
