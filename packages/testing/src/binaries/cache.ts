import { existsSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { openSandbox } from '../sandbox.js';
import { findConda, installFromConda } from './conda.js';
import { installFromEnvtest } from './envtest.js';
import { isExecutable } from './executable.js';
import { acquireLock } from './lock.js';
import { CONDA_PACKAGES, KUBERNETES_VERSION, OPTIONAL, REQUIRED } from './release.js';

export function cacheDirectory(): string {
  const root = process.env.XDG_CACHE_HOME || join(homedir(), '.cache');
  return resolve(root, 'keelson', `kubernetes-${KUBERNETES_VERSION}-${process.platform}-${process.arch}`);
}

/** Installs the binaries unless they are there. The folder appears whole or not at all. */
export async function fillCache(signal?: AbortSignal): Promise<void> {
  const cache = cacheDirectory();
  if (await isComplete(cache)) return;
  try {
    await mkdir(dirname(cache), { recursive: true });
    const unlock = await acquireLock(`${cache}.lock`, signal);
    try {
      if (!(await isComplete(cache))) await install(cache, signal);
    } finally {
      await unlock();
    }
  } catch (cause) {
    signal?.throwIfAborted();
    throw new Error(
      `cannot install etcd, kube-apiserver and kubectl: ${(cause as Error).message}\n` +
        'Install them yourself and point KUBEBUILDER_ASSETS at their folder, for example with ' +
        `"micromamba create -p DIR -c conda-forge ${CONDA_PACKAGES.join(' ')}" (the folder is DIR/bin) ` +
        'or with "setup-envtest use -p path".',
      { cause },
    );
  }
}

async function install(cache: string, signal?: AbortSignal): Promise<void> {
  // Beside the cache, so that the renames stay on one file system.
  const sandbox = await openSandbox(dirname(cache), 'installing');
  try {
    const conda = await findConda();
    const source = conda ? await installFromConda(conda, sandbox, signal) : await installFromEnvtest(sandbox, signal);
    const staged = join(sandbox.directory, 'staged');
    await mkdir(staged);
    for (const name of [...Object.keys(REQUIRED), ...OPTIONAL]) {
      if (await isExecutable(join(source, name))) await rename(join(source, name), join(staged, name));
      else if (name in REQUIRED) throw new Error(`the download holds no ${name}`);
    }
    if (await isComplete(cache)) return;
    if (existsSync(cache)) await rm(cache, { recursive: true });
    await rename(staged, cache);
  } finally {
    await sandbox.close();
  }
}

async function isComplete(folder: string): Promise<boolean> {
  const found = await Promise.all(Object.keys(REQUIRED).map((name) => isExecutable(join(folder, name))));
  return found.every(Boolean);
}
