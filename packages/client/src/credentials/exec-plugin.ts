import { basename, resolve } from 'node:path';
import type { Expiring } from './cached.js';
import { findPairProblem, readAuthority } from './certificates.js';
import { CredentialsError } from './errors.js';
import type { Fields } from './fields.js';
import { bearer } from './headers.js';
import { parseYaml } from './parse-yaml.js';
import type { ExecPlugin, Profile } from './profile.js';
import type { LoginSettings, Proof } from './proof.js';
import { runCommand } from './run-command.js';

/** What a plugin written in Go prints for an expiry that it never set. */
const GO_ZERO_TIME = Date.parse('0001-01-01T00:00:00Z');

/** A command with a slash starts at `directory`. A bare name is looked up in `PATH`. */
export function parseExecPlugin(exec: Fields, directory: string): ExecPlugin {
  const command = exec.string('command');
  if (!command) throw exec.error('"command" is missing');
  if (exec.string('interactiveMode') === 'Always') {
    throw exec.error('"interactiveMode" is Always, but plugins are given no standard input');
  }
  const env = exec.mappings('env').map((variable) => {
    const name = variable.string('name');
    if (!name) throw variable.error('"name" is missing');
    return [name, variable.string('value') ?? ''] as const;
  });
  return {
    apiVersion: exec.string('apiVersion') ?? 'client.authentication.k8s.io/v1beta1',
    command: basename(command) === command ? command : resolve(directory, command),
    args: exec.strings('args'),
    env: Object.fromEntries(env),
    provideClusterInfo: exec.boolean('provideClusterInfo'),
    installHint: exec.string('installHint'),
  };
}

/** Errors name the command alone. Its arguments, environment and output may all hold credentials. */
export async function runExecPlugin(
  plugin: ExecPlugin,
  profile: Profile,
  settings: LoginSettings,
): Promise<Expiring<Proof>> {
  const cluster = plugin.provideClusterInfo ? await describeCluster(profile) : undefined;
  const info = { kind: 'ExecCredential', apiVersion: plugin.apiVersion, spec: { cluster, interactive: false } };
  const env = { ...settings.env, ...plugin.env, KUBERNETES_EXEC_INFO: JSON.stringify(info) };
  try {
    return credentialOf(await parseStatus(await runCommand(plugin, { ...settings, env })));
  } catch (error) {
    throw new CredentialsError(`${profile.origin}: the exec plugin "${plugin.command}" ${(error as Error).message}`);
  }
}

async function describeCluster({ cluster, origin }: Profile): Promise<object> {
  return {
    server: cluster.server.href.replace(/\/$/, ''),
    'tls-server-name': cluster.servername,
    'insecure-skip-tls-verify': cluster.insecure || undefined,
    'certificate-authority-data': cluster.ca && (await readAuthority(cluster.ca, origin)).toString('base64'),
    'proxy-url': cluster.proxyUrl,
    'disable-compression': cluster.disableCompression || undefined,
    config: cluster.execConfig ?? null,
  };
}

/** client-go takes YAML too. Its parser is loaded only for output that is not JSON. */
async function parseStatus(output: string): Promise<Record<string, unknown> | undefined> {
  let credential: unknown;
  try {
    credential = JSON.parse(output);
  } catch {
    credential = await parseYaml(output, 'its output').catch(() => undefined);
  }
  if (typeof credential !== 'object' || !credential) throw new Error('did not print an ExecCredential as JSON or YAML');
  return (credential as { status?: Record<string, unknown> }).status;
}

function credentialOf(status: Record<string, unknown> | undefined): Expiring<Proof> {
  const text = (key: string): string => {
    const value = status?.[key] ?? '';
    if (typeof value !== 'string') throw new Error(`gave a status.${key} that is not a string`);
    return value;
  };

  const token = text('token');
  const authorization = bearer(token);
  if (token && !authorization) throw new Error('gave a token that is blank, or that no header can carry');

  const [cert, key] = [text('clientCertificateData'), text('clientKeyData')];
  const pair = cert || key ? { cert: Buffer.from(cert), key: Buffer.from(key) } : undefined;
  const problem = pair && findPairProblem(pair);
  if (problem) throw new Error(`gave a client certificate and key that are not a PEM pair (${problem})`);
  if (!authorization && !pair) throw new Error('gave neither status.token nor a client certificate');

  const expiry = text('expirationTimestamp');
  const expiresAt = expiry && Date.parse(expiry) !== GO_ZERO_TIME ? Date.parse(expiry) : Infinity;
  if (Number.isNaN(expiresAt)) throw new Error('gave a status.expirationTimestamp that is not a time');
  return { value: { headers: authorization ? { authorization } : {}, pair }, expiresAt };
}
