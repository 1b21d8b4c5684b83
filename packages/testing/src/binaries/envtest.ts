import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { parse } from 'yaml';
import type { Sandbox } from '../sandbox.js';
import { KUBERNETES_VERSION } from './release.js';

const INDEX_URL = 'https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml';

interface Archive {
  hash: string;
  selfLink: string;
}

/** Resolves the folder that holds the binaries. Nothing is unpacked until the hash has been checked. */
export async function installFromEnvtest(sandbox: Sandbox, signal?: AbortSignal): Promise<string> {
  const { hash, selfLink } = await chooseArchive(process.env.KEELSON_ENVTEST_INDEX || INDEX_URL, signal);
  const file = join(sandbox.directory, 'envtest.tar.gz');
  await writeFile(file, (await download(selfLink, signal)).body ?? '');

  const digest = createHash('sha512');
  await pipeline(createReadStream(file), digest);
  const actual = (digest.read() as Buffer).toString('hex');
  if (actual !== hash) throw new Error(`${selfLink} has the SHA-512 ${actual}, but the index promises ${hash}`);

  const folder = join(sandbox.directory, 'envtest');
  await mkdir(folder);
  const { extract } = await import('tar');
  await extract({
    file,
    cwd: folder,
    strict: true,
    preserveOwner: false,
    filter: (_, entry) => 'type' in entry && entry.type === 'File',
    onReadEntry: (entry) => (entry.path = entry.path.split('/').at(-1)!),
  });
  return folder;
}

/** The index lacks some patch releases, so this takes the newest one of the right minor version. */
async function chooseArchive(indexUrl: string, signal?: AbortSignal): Promise<Archive> {
  const index = parse(await (await download(indexUrl, signal)).text()) as {
    releases?: Record<string, Record<string, Archive>>;
  } | null;
  const minor = `v${KUBERNETES_VERSION.replace(/\d+$/, '')}`;
  const platform = `${process.platform}-${process.arch === 'x64' ? 'amd64' : process.arch}`;
  const archive = Object.entries(index?.releases ?? {})
    .filter(([version]) => version.startsWith(minor) && !version.includes('-'))
    .sort(([a], [b]) => b.localeCompare(a, 'en', { numeric: true }))
    .map(([version, archives]) => archives[`envtest-${version}-${platform}.tar.gz`])
    .find(Boolean);
  if (!archive) throw new Error(`${indexUrl} lists no ${minor}x archive for ${platform}`);
  return archive;
}

async function download(url: string, signal?: AbortSignal): Promise<Response> {
  const response = await fetch(url, { signal }).catch((cause: Error) => {
    throw new Error(`cannot download ${url}: ${((cause.cause ?? cause) as Error).message}`, { cause });
  });
  if (response.ok) return response;
  await response.body?.cancel();
  throw new Error(`cannot download ${url}: HTTP ${response.status}`);
}
