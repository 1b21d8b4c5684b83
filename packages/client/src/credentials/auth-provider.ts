import type { RequestOptions } from 'node:https';
import { abortable, onAbort } from '@keelson/lifecycle';
import type { Expiring } from './cached.js';
import { ConfigError, CredentialsError } from './errors.js';
import type { Fields } from './fields.js';
import type { Login, Profile } from './profile.js';
import type { LoginSettings, Proof } from './proof.js';

/** Providers keep their own tokens and tell no expiry, so they are asked often. */
const ASK_AGAIN_MS = 1_000;

const OIDC_HINT = 'if its id-token has expired, run kubectl to refresh it and restart, or move to an exec plugin';

/** `oidc` is the only `auth-provider` that kubectl still has. */
export function oidcLogin(provider: Fields): Login {
  const name = provider.string('name');
  if (name !== 'oidc') {
    throw provider.error(
      `"${name ?? ''}" is not supported, as in kubectl: use an exec plugin, such as gke-gcloud-auth-plugin or kubelogin`,
    );
  }
  const user = { name, authProvider: { name, config: provider.raw('config') } };
  return {
    kind: 'provider',
    name,
    async apply(options) {
      const { KubeConfig } = await import('@kubernetes/client-node');
      const config = new KubeConfig();
      // Only the user matters: nothing is sent to this server.
      config.loadFromClusterAndUser({ name, server: 'https://localhost', skipTLSVerify: false }, user);
      await config.applyToHTTPSOptions(options);
    },
  };
}

/** Asks client-node for credentials, and refuses to go on without any. */
export async function askProvider(
  provider: Extract<Login, { kind: 'provider' }>,
  { origin, user }: Profile,
  { timeoutMs, closed }: LoginSettings,
): Promise<Expiring<Proof>> {
  const subject = `${origin}: ${provider.name ? `the auth provider "${provider.name}"` : 'its authenticator'}`;
  const hint = provider.name === 'oidc' ? `: ${OIDC_HINT}` : '';
  const options: RequestOptions = {};

  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(new CredentialsError(`${subject} took over ${timeoutMs} ms`)), timeoutMs);
  const unlisten = onAbort(closed, () =>
    stop.abort(new CredentialsError(`${subject} was ended: the client is closed`)),
  );
  try {
    stop.signal.throwIfAborted();
    await abortable(provider.apply(options), stop.signal);
  } catch (error) {
    if (stop.signal.aborted) throw error;
    // A provider's own message may quote a token.
    const { code, name } = (error ?? {}) as NodeJS.ErrnoException;
    throw new CredentialsError(`${subject} failed with ${code ?? name ?? 'an error'}${hint}`);
  } finally {
    clearTimeout(timer);
    unlisten();
  }

  const headers: Record<string, string | string[]> = {};
  for (const [name, value] of Object.entries(options.headers ?? {})) {
    if (value) headers[name.toLowerCase()] = Array.isArray(value) ? value.map(String) : String(value).trim();
  }
  const { cert, key } = options;
  const pair = !user.certificate && isPem(cert) && isPem(key) && { cert: Buffer.from(cert), key: Buffer.from(key) };
  if (!pair && Object.keys(headers).every((name) => name.startsWith('impersonate-'))) {
    if (provider.name) throw new CredentialsError(`${subject} gave no credentials${hint}`);
    if (!user.certificate) {
      throw new ConfigError(
        `${origin}: its user has no credentials (client-node ignores "tokenFile": pass the kubeconfig's path instead)`,
      );
    }
  }
  return { value: { headers, pair: pair || undefined }, expiresAt: Date.now() + ASK_AGAIN_MS };
}

function isPem(value: unknown): value is string | Buffer {
  return typeof value === 'string' || Buffer.isBuffer(value);
}
