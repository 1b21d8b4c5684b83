import { delimiter, join } from 'node:path';
import { runCommand } from '../run-command.js';
import type { Sandbox } from '../sandbox.js';
import { isExecutable } from './executable.js';
import { CONDA_PACKAGES } from './release.js';

export async function findConda(): Promise<string | undefined> {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  for (const tool of ['micromamba', 'mamba', 'conda']) {
    for (const folder of folders) {
      if (await isExecutable(join(folder, tool))) return join(folder, tool);
    }
  }
  return undefined;
}

/** Resolves the folder that holds the binaries. */
export async function installFromConda(conda: string, sandbox: Sandbox, signal?: AbortSignal): Promise<string> {
  const prefix = join(sandbox.directory, 'conda');
  const args = ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
  await runCommand(sandbox, conda, [...args, ...CONDA_PACKAGES], { env: process.env, signal });
  return join(prefix, 'bin');
}
