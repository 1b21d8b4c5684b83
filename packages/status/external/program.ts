import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** The path in the variable of the program's name in capitals, or else the first on PATH. */
export function findProgram(name: string): string {
  const variable = name.toUpperCase();
  const given = process.env[variable];
  const candidates = given ? [given] : (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, name));
  const found = candidates.find((path) => existsSync(path));
  if (!found)
    throw new Error(`${name} is not ${given ? `at ${given}` : 'on PATH'}: install it, or set ${variable} to its path`);
  return found;
}
