import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';

/** An object, or the path of a YAML or JSON file, or of a folder of them. */
export type ManifestSource = object | string;

export interface ManifestObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string };
}

/** Reads and checks everything first, so that a bad file is found before anything is applied. */
export async function loadManifests(manifests: ManifestSource[]): Promise<ManifestObject[]> {
  const loaded = await Promise.all(
    manifests.map(async (manifest) => (typeof manifest === 'string' ? load(manifest) : check(manifest, 'a manifest'))),
  );
  return loaded.flat();
}

async function load(path: string): Promise<ManifestObject[]> {
  if (!(await stat(path)).isDirectory()) return loadFile(path);
  const names = (await readdir(path)).filter((name) => /(?<!^kustomization)\.(ya?ml|json)$/.test(name)).sort();
  if (names.length === 0) throw new Error(`${path} holds no .yaml, .yml or .json file`);
  return (await Promise.all(names.map((name) => loadFile(join(path, name))))).flat();
}

async function loadFile(path: string): Promise<ManifestObject[]> {
  return parseAllDocuments(await readFile(path, 'utf8'), { merge: true }).flatMap((document) => {
    const [error] = document.errors;
    if (error) throw new Error(`${path} is not valid YAML: ${error.message}`, { cause: error });
    const value: unknown = document.toJS();
    return value === null ? [] : check(value, `a document in ${path}`);
  });
}

function check(value: unknown, source: string): ManifestObject[] {
  const object = (value ?? {}) as Partial<ManifestObject> & { items?: unknown[] };
  if (object.kind === 'List' && object.items) return object.items.flatMap((item) => check(item, source));
  const fields = { apiVersion: object.apiVersion, kind: object.kind, 'metadata.name': object.metadata?.name };
  const missing = Object.entries(fields).filter(([, field]) => typeof field !== 'string' || !field);
  if (missing.length > 0) throw new Error(`${source} lacks ${missing.map(([name]) => name).join(', ')}`);
  return [object as ManifestObject];
}
