import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { specifierOf } from '../installation.js';
import { crdsIn } from './crds.js';
import { moduleOf } from './import-crds.js';

const MAX_MIB = 64;

export async function printImport(paths: readonly string[]): Promise<void> {
  if (paths.length === 0 && process.stdin.isTTY) throw new Error('name a file or a folder, or pipe CRDs in');
  const crds = [];
  for (const file of (await Promise.all((paths.length > 0 ? paths : ['-']).map(filesAt))).flat()) {
    const source = file === '-' ? 'standard input' : file;
    crds.push(...crdsIn(await readText(file === '-' ? process.stdin : createReadStream(file), source), source));
  }
  process.stdout.write(moduleOf(crds, specifierOf('manager')));
}

async function filesAt(path: string): Promise<string[]> {
  const found =
    path === '-'
      ? undefined
      : await stat(path).catch((cause: NodeJS.ErrnoException) => {
          throw cause.code === 'ENOENT' ? new Error(`there is no ${path}`, { cause }) : cause;
        });
  if (!found?.isDirectory()) return [path];
  const names = await readdir(path, { recursive: true });
  // macOS leaves a binary `._name` beside each file on some disks.
  return names
    .filter((name) => /\.(ya?ml|json)$/i.test(name) && !/(^|[/\\])\./.test(name))
    .sort()
    .map((name) => join(path, name));
}

/** A byte-order mark decides the encoding, as PowerShell's `>` writes UTF-16. */
async function readText(stream: AsyncIterable<Buffer>, source: string): Promise<string> {
  const chunks = [];
  let bytes = 0;
  for await (const chunk of stream) {
    if ((bytes += chunk.length) > MAX_MIB * 2 ** 20) throw new Error(`${source} has over ${MAX_MIB} MiB`);
    chunks.push(chunk);
  }
  return legacyHookDecode(Buffer.concat(chunks), 'utf-8');
}
