import { join } from 'node:path';
import { emptyFolder, shellIn } from './project.js';

/** The path of a Node of that major version: this one, or else conda-forge's. */
export async function nodeBinary(major) {
  if (process.version.startsWith(`v${major}.`)) return process.execPath;
  const folder = await emptyFolder();
  const prefix = join(folder, 'node');
  const from = ['--override-channels', '--channel', 'conda-forge'];
  await shellIn(folder).run('micromamba', [
    'create',
    '--yes',
    '--quiet',
    '--prefix',
    prefix,
    ...from,
    `nodejs=${major}`,
  ]);
  return join(prefix, 'bin/node');
}
