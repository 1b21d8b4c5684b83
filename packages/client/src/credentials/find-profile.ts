import { existsSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { ConfigError } from './errors.js';
import { readKubeconfig } from './kubeconfig-files.js';
import { profileFromKubeconfig } from './kubeconfig-profile.js';
import { parseServer } from './profile.js';
import type { Profile } from './profile.js';
import { quotePath } from './read-file.js';

export async function profileFromPath(path: string): Promise<Profile> {
  const config = await readKubeconfig([path]);
  if (!config) throw new ConfigError(`kubeconfig: cannot read ${quotePath(path)}: no such file or directory`);
  return profileFromKubeconfig(config);
}

/** `KUBECONFIG`, the pod, then the home file. One that is there but wrong is an error, never a reason to try the next. */
export async function findProfile(env: NodeJS.ProcessEnv, serviceAccountDirectory: string): Promise<Profile> {
  if (env.KUBECONFIG) {
    if (/\n|^\s*\{/.test(env.KUBECONFIG)) throw new ConfigError("KUBECONFIG must hold paths, not a file's contents");
    const paths = env.KUBECONFIG.split(delimiter).filter(Boolean);
    const config = await readKubeconfig(paths);
    if (!config) throw new ConfigError(`KUBECONFIG names no file that exists: ${paths.map(quotePath).join(', ')}`);
    return profileFromKubeconfig(config);
  }

  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const tokenFile = join(serviceAccountDirectory, 'token');
  if (host && port && existsSync(tokenFile)) {
    const origin = 'in-cluster configuration';
    return {
      origin,
      cluster: {
        server: parseServer(`https://${isIPv6(host) ? `[${host}]` : host}:${port}`, origin),
        ca: { file: join(serviceAccountDirectory, 'ca.crt') },
        insecure: false,
      },
      user: { login: { kind: 'tokenFile', file: tokenFile } },
    };
  }

  const homeFile = join(env.HOME || homedir(), '.kube', 'config');
  const config = await readKubeconfig([homeFile]);
  if (config) return profileFromKubeconfig(config);
  const pod =
    host && port
      ? `the pod has no token at "${tokenFile}" (is automountServiceAccountToken off?)`
      : 'this is not a pod (KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set)';
  throw new ConfigError(`no cluster to connect to: KUBECONFIG is not set, ${pod}, and "${homeFile}" does not exist`);
}
