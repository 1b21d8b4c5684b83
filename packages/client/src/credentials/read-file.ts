import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { getSystemErrorMap } from 'node:util';

const MAX_FILE_MIB = 16;
const MAX_FILE_BYTES = MAX_FILE_MIB * 2 ** 20;
/** Windows PowerShell writes UTF-16, which kubectl reads. */
const BYTE_ORDER_MARKS: Partial<Record<string, string>> = { fffe: 'utf-16le', feff: 'utf-16be' };

/** Carries no `cause`: Node's own error repeats the path, which `quotePath` may have had to withhold. */
export class UnreadableFileError extends Error {
  readonly missing: boolean;

  constructor(path: string, problem: string, missing = false) {
    super(`cannot read ${quotePath(path)}: ${problem}`);
    this.missing = missing;
  }
}

/** Reads pipes too, so that `--kubeconfig <(…)` works. */
export async function readBytes(path: string): Promise<Buffer> {
  let bytes: Buffer;
  try {
    bytes = await buffer(createReadStream(path, { end: MAX_FILE_BYTES }));
  } catch (error) {
    throw new UnreadableFileError(path, describeSystemError(error), (error as NodeJS.ErrnoException).code === 'ENOENT');
  }
  if (bytes.length > MAX_FILE_BYTES) throw new UnreadableFileError(path, `it is larger than ${MAX_FILE_MIB} MiB`);
  return bytes;
}

export async function readText(path: string): Promise<string> {
  const bytes = await readBytes(path);
  try {
    return new TextDecoder(BYTE_ORDER_MARKS[bytes.toString('hex', 0, 2)] ?? 'utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new UnreadableFileError(path, 'it is not text: save it as UTF-8');
  }
}

export function describeSystemError(error: unknown): string {
  const { errno = 0, code = 'unknown error' } = error as NodeJS.ErrnoException;
  return getSystemErrorMap().get(errno)?.[1] ?? code;
}

/** People paste a key, a token or a whole kubeconfig where its path belongs. */
export function looksLikeContents(path: string): boolean {
  return path.length > 255 || /[\r\n]|^\s*\{/.test(path);
}

export function quotePath(path: string): string {
  return looksLikeContents(path) ? "a path that looks like a file's contents (not shown)" : `"${path}"`;
}
