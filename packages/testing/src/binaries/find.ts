import { dirname, join, resolve } from 'node:path';
import { cacheDirectory, fillCache } from './cache.js';
import { isExecutable } from './executable.js';
import { OPTIONAL, REQUIRED } from './release.js';

/** Absolute paths. The controller manager and the scheduler are absent from envtest archives. */
export interface Binaries {
  etcd: string;
  'kube-apiserver': string;
  kubectl: string;
  'kube-controller-manager'?: string;
  'kube-scheduler'?: string;
}

export type BinaryName = keyof Binaries;

/**
 * Looks in the envtest variables, then in the user cache, which it fills if need be.
 * Several processes may call it at once: one installs and the others wait.
 */
export async function findBinaries({ signal }: { signal?: AbortSignal } = {}): Promise<Binaries> {
  const { env } = process;

  async function find(name: keyof typeof REQUIRED): Promise<string> {
    const variable = REQUIRED[name];
    if (env[variable]) return insistOn(resolve(env[variable]), variable);
    if (env.KUBEBUILDER_ASSETS) return insistOn(resolve(env.KUBEBUILDER_ASSETS, name), 'KUBEBUILDER_ASSETS');
    await fillCache(signal);
    return join(cacheDirectory(), name);
  }

  const binaries: Binaries = {
    etcd: await find('etcd'),
    'kube-apiserver': await find('kube-apiserver'),
    kubectl: await find('kubectl'),
  };
  // Only from beside the API server, so that the versions agree.
  for (const name of OPTIONAL) {
    const path = join(dirname(binaries['kube-apiserver']), name);
    if (await isExecutable(path)) binaries[name] = path;
  }
  return binaries;
}

/** Why a test that needs these binaries must skip, or `undefined` if it can run. Under `CI=true` it throws instead. */
export async function missingBinaries(...names: BinaryName[]): Promise<string | undefined> {
  const binaries = await findBinaries();
  const missing = names.filter((name) => !binaries[name]);
  if (missing.length === 0) return undefined;
  const reason = explainMissing(binaries, missing);
  if (process.env.CI === 'true') throw new Error(`${reason} Tests may not skip under CI=true.`);
  return reason;
}

export function requireBinary(binaries: Binaries, name: BinaryName): string {
  const path = binaries[name];
  if (!path) throw new Error(explainMissing(binaries, [name]));
  return path;
}

function explainMissing(binaries: Binaries, names: BinaryName[]): string {
  const folder = dirname(binaries['kube-apiserver']);
  const mend =
    folder === cacheDirectory()
      ? 'Put micromamba, mamba or conda on PATH and delete that folder'
      : 'Point KUBEBUILDER_ASSETS at a folder with the whole set';
  return `${folder} has no ${names.join(' or ')}; envtest archives have none. ${mend}.`;
}

async function insistOn(path: string, variable: string): Promise<string> {
  if (await isExecutable(path)) return path;
  throw new Error(`${variable} leads to ${path}, which is not an executable file: correct or unset the variable`);
}
