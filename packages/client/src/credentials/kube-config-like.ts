import type { RequestOptions } from 'node:https';
import { ConfigError } from './errors.js';
import { parseExecPlugin } from './exec-plugin.js';
import { Fields } from './fields.js';
import { parseServer } from './profile.js';
import type { Login, Pem, Profile } from './profile.js';

/** The part of a `KubeConfig` that is used. Those of `@kubernetes/client-node` 1.x and 2.x both have it. */
export interface KubeConfigLike {
  getCurrentContext(): string;
  getContextObject(name: string): { readonly user?: string; readonly namespace?: string } | null;
  getCurrentCluster(): object | null;
  getCurrentUser(): object | null;
  applyToHTTPSOptions(options: RequestOptions): Promise<void>;
}

const METHODS = [
  'getCurrentContext',
  'getContextObject',
  'getCurrentCluster',
  'getCurrentUser',
  'applyToHTTPSOptions',
] as const;

export function isKubeConfigLike(value: unknown): value is KubeConfigLike {
  return METHODS.every((method) => typeof (value as Partial<KubeConfigLike> | null)?.[method] === 'function');
}

/** Follows client-node's order of precedence, so that the object means here what it means there. */
export function profileFromKubeConfig(config: KubeConfigLike): Profile {
  const name = config.getCurrentContext();
  if (!name) throw new ConfigError('KubeConfig: there is no current context: load it before passing it');
  const origin = `KubeConfig, context ${JSON.stringify(name)}`;
  const context = config.getContextObject(name);
  if (!context) throw new ConfigError(`KubeConfig: there is no context named ${JSON.stringify(name)}`);
  if (!config.getCurrentCluster()) throw new ConfigError(`${origin}: its cluster is not defined`);

  const cluster = new Fields(config.getCurrentCluster(), `${origin}, cluster`);
  const server = parseServer(cluster.string('server'), origin);
  const secure = server.protocol === 'https:';
  if (secure && !config.getCurrentUser()) throw new ConfigError(`${origin}: its user is not defined`);
  const user = new Fields(config.getCurrentUser(), `${origin}, user`);
  const cert = readPem(user, 'cert');
  const key = readPem(user, 'key');
  if (cert && !key) throw user.error('a client certificate needs "keyFile" or "keyData"');
  const impersonated = user.string('impersonateUser');

  // Whatever is not plain data is left to the object: auth providers, and authenticators that its owner added.
  const provider: Login = {
    kind: 'provider',
    name: user.mapping('authProvider')?.string('name'),
    apply: (options) => config.applyToHTTPSOptions(options),
  };
  return {
    origin,
    namespace: context.namespace?.trim() || undefined,
    cluster: {
      server,
      ca: secure ? readPem(cluster, 'ca') : undefined,
      servername: cluster.string('tlsServerName'),
      insecure: cluster.boolean('skipTLSVerify'),
      proxyUrl: cluster.string('proxyUrl'),
    },
    user: {
      certificate: cert && key && { cert, key },
      login: readLogin(user) ?? (secure || provider.name ? provider : undefined),
      impersonate: impersonated ? { user: impersonated } : undefined,
    },
  };
}

function readLogin(user: Fields): Login | undefined {
  const token = user.string('token');
  if (token) return { kind: 'token', token };
  const providerConfig = user.mapping('authProvider')?.mapping('config');
  const exec = user.mapping('exec') ?? providerConfig?.mapping('exec');
  if (exec) return { kind: 'exec', plugin: parseExecPlugin(exec, process.cwd()) };
  const file = providerConfig?.string('tokenFile');
  if (file) return { kind: 'tokenFile', file };
  const username = user.string('username');
  return username ? { kind: 'basic', username, password: user.string('password') ?? '' } : undefined;
}

function readPem(fields: Fields, name: string): Pem | undefined {
  const file = fields.string(`${name}File`);
  if (file) return { file };
  const data = fields.base64(`${name}Data`);
  return data && { data };
}
