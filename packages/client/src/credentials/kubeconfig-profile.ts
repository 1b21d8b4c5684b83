import { resolve } from 'node:path';
import { oidcLogin } from './auth-provider.js';
import { ConfigError } from './errors.js';
import { parseExecPlugin } from './exec-plugin.js';
import type { Fields } from './fields.js';
import type { Entry, Kubeconfig } from './kubeconfig-files.js';
import { parseServer } from './profile.js';
import type { ClusterProfile, Impersonation, Login, Pem, Profile, UserProfile } from './profile.js';

const EXEC_EXTENSION = 'client.authentication.k8s.io/exec';

/** Follows the current context by kubectl's rules. Entries that it does not name may be incomplete. */
export function profileFromKubeconfig({ origin, currentContext, entries }: Kubeconfig): Profile {
  function find(kind: keyof typeof entries, name: string | undefined, unnamed: string): Entry {
    const entry = entries[kind].get(name ?? '');
    if (entry) return entry;
    const known = [...entries[kind].keys()].slice(0, 10).map((other) => JSON.stringify(other));
    const problem = name === undefined ? unnamed : `there is no ${kind} named ${JSON.stringify(name)}`;
    throw new ConfigError(`${origin}: ${problem} (${kind}s: ${known.join(', ') || 'none'})`);
  }

  const context = find('context', currentContext, '"current-context" is not set').fields;
  const namespace = context.string('namespace');
  const cluster = readCluster(find('cluster', context.string('cluster'), 'the current context names no cluster'));
  const profile = { origin: context.origin, namespace, cluster };

  if (cluster.server.protocol === 'http:') {
    // Like kubectl, send no credentials in the clear. This is how `kubectl proxy` is reached.
    const user = entries.user.get(context.string('user') ?? '');
    return { ...profile, user: { impersonate: user && readImpersonation(user.fields) } };
  }
  return { ...profile, user: readUser(find('user', context.string('user'), 'the current context names no user')) };
}

function readCluster(entry: Entry): ClusterProfile {
  const { fields } = entry;
  const server = parseServer(fields.string('server'), fields.origin);
  const ca = server.protocol === 'https:' ? readPem(entry, 'certificate-authority') : undefined;
  const insecure = fields.boolean('insecure-skip-tls-verify');
  if (ca && insecure) throw fields.error('set a certificate authority or "insecure-skip-tls-verify", not both');
  const extension = fields.mappings('extensions').find((item) => item.raw('name') === EXEC_EXTENSION);
  return {
    server,
    ca,
    insecure,
    servername: fields.string('tls-server-name'),
    proxyUrl: fields.string('proxy-url'),
    disableCompression: fields.boolean('disable-compression'),
    execConfig: extension?.raw('extension'),
  };
}

function readUser(entry: Entry): UserProfile {
  const { fields } = entry;
  const cert = readPem(entry, 'client-certificate');
  const key = cert && readPem(entry, 'client-key');
  if (cert && !key) throw fields.error('a client certificate needs "client-key" or "client-key-data"');
  const certificate = cert && key && { cert, key };
  const login = readLogin(entry, certificate !== undefined);
  if (!certificate && !login) {
    throw fields.error('there are no credentials: set "token", "tokenFile", "exec" or a client certificate');
  }
  return { certificate, login, impersonate: readImpersonation(fields) };
}

function readLogin({ fields, directory }: Entry, hasCertificate: boolean): Login | undefined {
  const token = fields.string('token');
  const tokenFile = fields.string('tokenFile');
  const username = fields.string('username');
  const exec = fields.mapping('exec');
  const provider = fields.mapping('auth-provider');
  if (username && (token ?? tokenFile)) throw fields.error('set a token or "username", not both');
  if (exec && provider) throw fields.error('set "exec" or "auth-provider", not both');

  if (tokenFile) return { kind: 'tokenFile', file: resolve(directory, tokenFile) };
  if (token) return { kind: 'token', token };
  if (username) return { kind: 'basic', username, password: fields.string('password') ?? '' };
  if (provider) return oidcLogin(provider);
  // kubectl leaves the plugin alone when the user has any other credential.
  return exec && !hasCertificate ? { kind: 'exec', plugin: parseExecPlugin(exec, directory) } : undefined;
}

function readImpersonation(fields: Fields): Impersonation | undefined {
  const user = fields.string('as');
  const uid = fields.string('as-uid');
  const groups = fields.strings('as-groups');
  const extras = fields.mapping('as-user-extra');
  const extra = extras?.keys().map((key) => [key, extras.strings(key)] as const) ?? [];
  if (user) return { user, uid, groups, extra: Object.fromEntries(extra) };
  if (uid || groups.length > 0 || extra.length > 0) {
    throw fields.error('"as-uid", "as-groups" and "as-user-extra" need "as"');
  }
  return undefined;
}

function readPem({ fields, directory }: Entry, key: string): Pem | undefined {
  const file = fields.string(key);
  const data = fields.base64(`${key}-data`);
  if (file && data) throw fields.error(`set "${key}" or "${key}-data", not both`);
  return file ? { file: resolve(directory, file) } : data && { data };
}
