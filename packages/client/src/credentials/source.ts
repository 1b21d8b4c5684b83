import type { KubeConfig } from '@kubernetes/client-node';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import { createAssembler } from './assemble.js';
import type { Assembler } from './assemble.js';
import { Cached, forever } from './cached.js';
import type { Credentials, CredentialSource } from './credentials.js';
import { findProfile, profileFromPath } from './find-profile.js';
import { isKubeConfigLike, profileFromKubeConfig } from './kube-config-like.js';
import type { KubeConfigLike } from './kube-config-like.js';
import { parseKubeconfig, type KubeconfigText } from './kubeconfig-files.js';
import { profileFromKubeconfig } from './kubeconfig-profile.js';
import { locate } from './location.js';
import type { Profile } from './profile.js';
import { toKubeConfig } from './to-kube-config.js';

/** A path, the text of one, or a client-node `KubeConfig`. */
export type KubeconfigSource = string | KubeconfigText | KubeConfigLike;

export interface CredentialSourceOptions {
  /** @defaultValue `KUBECONFIG`, the pod's service account, `~/.kube/config` */
  kubeconfig?: KubeconfigSource;
  /** Read for `KUBECONFIG`, the pod's server and proxies, and passed to plugins. @defaultValue process.env */
  env?: NodeJS.ProcessEnv;
  /** How long a credential plugin may run. @defaultValue 60_000 */
  execTimeoutMs?: number;
  /** @defaultValue '/var/run/secrets/kubernetes.io/serviceaccount' */
  serviceAccountDirectory?: string;
}

const MAX_TIMER_MS = 2 ** 31 - 1;

/** Reads nothing until first asked. The first load that succeeds fixes the server and the user for good. */
export function createCredentialSource(options: CredentialSourceOptions = {}): CredentialSource {
  const {
    kubeconfig,
    env = process.env,
    execTimeoutMs = 60_000,
    serviceAccountDirectory = '/var/run/secrets/kubernetes.io/serviceaccount',
  } = options;
  checkKubeconfig(kubeconfig);
  if (typeof env !== 'object' || env === null) throw new TypeError('env must be an object, like process.env');
  if (typeof execTimeoutMs !== 'number' || !(execTimeoutMs > 0 && execTimeoutMs <= MAX_TIMER_MS)) {
    throw new TypeError(`execTimeoutMs must be a number above 0 and up to ${MAX_TIMER_MS}`);
  }
  if (typeof serviceAccountDirectory !== 'string') throw new TypeError('serviceAccountDirectory must be a path');

  const closing = new AbortController();
  let assembler: Assembler | undefined;

  async function loadProfile(): Promise<Profile> {
    if (kubeconfig === undefined) return findProfile(env, serviceAccountDirectory);
    if (isText(kubeconfig)) return profileFromKubeconfig(await parseKubeconfig(kubeconfig));
    return typeof kubeconfig === 'string' ? profileFromPath(kubeconfig) : profileFromKubeConfig(kubeconfig);
  }

  const loaded = new Cached(async () => {
    const profile = await loadProfile();
    const location = await locate(profile, env, serviceAccountDirectory);
    assembler = createAssembler(profile, location, { env, timeoutMs: execTimeoutMs, closed: closing.signal });
    return forever(assembler);
  });

  async function current(signal: AbortSignal): Promise<Credentials> {
    return (assembler ?? (await loaded.get(signal)).value).current(signal);
  }

  return {
    path: typeof kubeconfig === 'string' ? kubeconfig : undefined,
    fresh: () => assembler?.fresh(),
    current,
    invalidate: (used) => assembler?.invalidate(used),
    async kubeConfig() {
      if (isKubeConfigLike(kubeconfig)) return kubeconfig as KubeConfig;
      // client-node passes no signal. A plugin still ends at its timeout, or on `close`.
      return toKubeConfig(() => current(new AbortController().signal));
    },
    close: () => closing.abort(),
  };
}

const isText = (kubeconfig: unknown): kubeconfig is KubeconfigText => Object.hasOwn(Object(kubeconfig), 'text');

function checkKubeconfig(kubeconfig: KubeconfigSource | undefined): void {
  if (isText(kubeconfig)) {
    const rules = { text: option.required(option.text), allowPlugins: option.boolean, allowFiles: option.boolean };
    checkOptions('kubeconfig', kubeconfig, rules);
  } else if (
    kubeconfig !== undefined &&
    !(typeof kubeconfig === 'string' ? kubeconfig : isKubeConfigLike(kubeconfig))
  ) {
    throw new TypeError(
      'kubeconfig must be the path of a file, { text }, or a KubeConfig from @kubernetes/client-node',
    );
  }
}
