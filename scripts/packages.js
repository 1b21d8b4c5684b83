import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './run.js';

/** The published packages. `name` is the folder's: `cache` for `@keelson/cache`. */
export const packages = readdirSync(join(root, 'packages'), { withFileTypes: true })
  .filter((entry) => entry.isDirectory())
  .map(({ name }) => {
    const directory = join(root, 'packages', name);
    return { name, directory, manifest: JSON.parse(readFileSync(join(directory, 'package.json'), 'utf8')) };
  });
