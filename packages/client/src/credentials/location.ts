import { join } from 'node:path';
import { ConfigError } from './errors.js';
import type { Profile } from './profile.js';
import { readText, UnreadableFileError } from './read-file.js';

/** Where the process is at home in the cluster. */
export interface Location {
  /** The namespace of the kubeconfig's context, otherwise of the pod, otherwise `default`. */
  readonly namespace: string;
  /** Whether it is the process's own pod that gives that namespace. If not, it is only what someone's kubeconfig says. */
  readonly inPod: boolean;
}

/** Reads no file, so a pod that mounts no service account counts too. */
export function runsInPod(env: NodeJS.ProcessEnv = process.env): boolean {
  return Boolean(env.KUBERNETES_SERVICE_HOST);
}

/** As in client-go, a context that names no namespace means the pod's own. */
export async function locate(profile: Profile, env: NodeJS.ProcessEnv, accountDirectory: string): Promise<Location> {
  const mounted = runsInPod(env) ? await readNamespace(join(accountDirectory, 'namespace')) : undefined;
  const own = runsInPod(env) ? env.POD_NAMESPACE || mounted : undefined;
  const namespace = profile.namespace ?? own ?? 'default';
  return { namespace, inPod: mounted !== undefined && (namespace === own || namespace === mounted) };
}

async function readNamespace(file: string): Promise<string | undefined> {
  try {
    return (await readText(file)).trim() || undefined;
  } catch (error) {
    if (error instanceof UnreadableFileError && error.missing) return undefined;
    throw new ConfigError(`in-cluster configuration: ${(error as Error).message}`);
  }
}
