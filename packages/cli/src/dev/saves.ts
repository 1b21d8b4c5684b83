import { once } from 'node:events';
import { relative } from 'node:path';
import { linkSignals, whenAborted, type LinkedSignal } from '@keelson/lifecycle';
import { watch } from 'chokidar';

const IGNORED = /(^|[/\\])(node_modules|dist|\.[^/\\]+)($|[/\\])|\.(test|spec)\.\w+$/;
const SOURCE = /\.([cm]?[jt]sx?|json)$/;
/** Editors and formatters save in several writes. */
const QUIET_MS = 60;

/** Yields at once, and again after each save under the folder. Each signal aborts at the next save, or with `stopped`. */
export async function* saves(directory: string, stopped: AbortSignal): AsyncGenerator<AbortSignal> {
  const watcher = watch(directory, { ignoreInitial: true, ignored: (path) => IGNORED.test(relative(directory, path)) });
  let current: LinkedSignal | undefined;
  let quiet: NodeJS.Timeout | undefined;
  watcher.on('all', (_, path) => {
    if (!SOURCE.test(path)) return;
    clearTimeout(quiet);
    quiet = setTimeout(() => current?.abort(), QUIET_MS);
  });
  try {
    await once(watcher as never, 'ready');
    watcher.on('error', (error) => console.error(`keelson: some saves may go unseen: ${String(error)}`));
    while (!stopped.aborted) {
      current = linkSignals(stopped);
      yield current.signal;
      await whenAborted(current.signal);
    }
  } finally {
    clearTimeout(quiet);
    await watcher.close();
  }
}
