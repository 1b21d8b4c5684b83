import { dirname, resolve } from 'node:path';
import { ConfigError } from './errors.js';
import { Fields } from './fields.js';
import { parseYaml } from './parse-yaml.js';
import { quotePath, readText, UnreadableFileError } from './read-file.js';

/** A cluster, a user or a context. Its relative paths start at `directory`, that of the file it came from. */
export interface Entry {
  readonly fields: Fields;
  readonly directory: string;
}

/** A kubeconfig that is not in a file, such as one from a Secret. Whoever can write it is not trusted with this process. */
export interface KubeconfigText {
  readonly text: string;
  /** Lets it name an `exec` plugin or an `auth-provider`, and so run any command here. @defaultValue false */
  readonly allowPlugins?: boolean;
  /** Lets it name files, and so send any of them, such as the pod's token, to a server. @defaultValue false */
  readonly allowFiles?: boolean;
}

const PLUGIN_FIELDS = ['exec', 'auth-provider'];
const FILE_FIELDS = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile'];
const MAX_TEXT_LENGTH = 2 ** 20;

export interface Kubeconfig {
  readonly origin: string;
  readonly currentContext?: string;
  readonly entries: Record<'cluster' | 'user' | 'context', Map<string, Entry>>;
}

/**
 * Merges as kubectl does: missing files are skipped, and the first file to set `current-context` or to define a name
 * wins. Gives `undefined` when none of the files exists.
 *
 * client-node's loader is not used, since it drops fields that decide the identity, such as `tokenFile`.
 */
export async function readKubeconfig(paths: readonly string[]): Promise<Kubeconfig | undefined> {
  const files = [];
  for (const path of new Set(paths)) {
    const fields = await readFile(path);
    if (fields) files.push({ path, fields, directory: dirname(resolve(path)) });
  }
  return files.length > 0
    ? merge(`kubeconfig ${files.map(({ path }) => quotePath(path)).join(' + ')}`, files)
    : undefined;
}

/** What is not allowed is refused in every entry, and before any file is read. */
export async function parseKubeconfig({ text, allowPlugins, allowFiles }: KubeconfigText): Promise<Kubeconfig> {
  const origin = 'kubeconfig text';
  if (text.length > MAX_TEXT_LENGTH)
    throw new ConfigError(`${origin}: it is longer than 1 MiB, the most that a Secret holds`);
  const config = merge(origin, [{ fields: await parse(text, origin), directory: process.cwd() }]);
  for (const { fields } of [...config.entries.cluster.values(), ...config.entries.user.values()]) {
    const isSet = (key: string) => (fields.raw(key) ?? '') !== '';
    const plugin = !allowPlugins && PLUGIN_FIELDS.find(isSet);
    if (plugin)
      throw fields.error(`"${plugin}" could run code here: use a token or a certificate, or set allowPlugins`);
    const file = !allowFiles && FILE_FIELDS.find(isSet);
    if (file) throw fields.error(`"${file}" names a file here: put its contents in the text, or set allowFiles`);
  }
  return config;
}

function merge(origin: string, files: readonly Entry[]): Kubeconfig {
  const entries: Kubeconfig['entries'] = { cluster: new Map(), user: new Map(), context: new Map() };
  let currentContext: string | undefined;
  for (const { fields: file, directory } of files) {
    currentContext ??= file.string('current-context');
    for (const [kind, merged] of Object.entries(entries)) {
      const names = new Set<string>();
      for (const item of file.mappings(`${kind}s`)) {
        const name = item.string('name') ?? '';
        if (names.has(name)) throw file.error(`two ${kind}s are named ${JSON.stringify(name)}`);
        names.add(name);
        const fields = new Fields(item.raw(kind), `${file.origin}, ${kind} ${JSON.stringify(name)}`);
        if (!merged.has(name)) merged.set(name, { fields, directory });
      }
    }
  }
  return { origin, currentContext, entries };
}

async function readFile(path: string): Promise<Fields | undefined> {
  let text: string;
  try {
    text = await readText(path);
  } catch (error) {
    if (error instanceof UnreadableFileError && error.missing) return undefined;
    throw new ConfigError(`kubeconfig: ${(error as Error).message}`);
  }
  return parse(text, `kubeconfig ${quotePath(path)}`);
}

async function parse(text: string, origin: string): Promise<Fields> {
  const file = new Fields(await parseYaml(text, origin), origin);
  const kind = file.string('kind') ?? 'Config';
  if (kind !== 'Config') throw file.error(`its kind is ${JSON.stringify(kind)}, and a kubeconfig's is "Config"`);
  return file;
}
