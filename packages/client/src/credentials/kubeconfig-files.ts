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
  const entries: Kubeconfig['entries'] = { cluster: new Map(), user: new Map(), context: new Map() };
  const found: string[] = [];
  let currentContext: string | undefined;

  for (const path of new Set(paths)) {
    const file = await readFile(path);
    if (!file) continue;
    found.push(quotePath(path));
    currentContext ??= file.string('current-context');
    for (const [kind, merged] of Object.entries(entries)) {
      const names = new Set<string>();
      for (const item of file.mappings(`${kind}s`)) {
        const name = item.string('name') ?? '';
        if (names.has(name)) throw file.error(`two ${kind}s are named ${JSON.stringify(name)}`);
        names.add(name);
        const fields = new Fields(item.raw(kind), `${file.origin}, ${kind} ${JSON.stringify(name)}`);
        if (!merged.has(name)) merged.set(name, { fields, directory: dirname(resolve(path)) });
      }
    }
  }
  return found.length > 0 ? { origin: `kubeconfig ${found.join(' + ')}`, currentContext, entries } : undefined;
}

async function readFile(path: string): Promise<Fields | undefined> {
  let text: string;
  try {
    text = await readText(path);
  } catch (error) {
    if (error instanceof UnreadableFileError && error.missing) return undefined;
    throw new ConfigError(`kubeconfig: ${(error as Error).message}`);
  }
  const origin = `kubeconfig ${quotePath(path)}`;
  const file = new Fields(await parseYaml(text, origin), origin);
  const kind = file.string('kind') ?? 'Config';
  if (kind !== 'Config') throw file.error(`its kind is ${JSON.stringify(kind)}, and a kubeconfig's is "Config"`);
  return file;
}
