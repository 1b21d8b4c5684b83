import { readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const here = dirname(fileURLToPath(import.meta.url));

/** From git, everything is installed as one package, `keelson`, where this file is in `dist/cli` and not in `dist`. */
export const isOnePackage = basename(here) === 'cli';
export const packageDirectory = join(here, isOnePackage ? '../..' : '..');

export const manifestIn = (directory: string) =>
  JSON.parse(readFileSync(join(directory, 'package.json'), 'utf8')) as { name: string; version: string };

/** How a user's code imports one of Keelson's packages. */
export function specifierOf(name: string): string {
  if (!isOnePackage) return `@keelson/${name}`;
  return name === 'manager' ? 'keelson' : `keelson/${name}`;
}
