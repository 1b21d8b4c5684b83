import { mkdir, rm, stat, utimes } from 'node:fs/promises';
import { waitUntil } from '../wait-until.js';

const HEARTBEAT_MS = 1_000;
const STALE_AFTER_MS = 15_000;
const TIMEOUT_MS = 15 * 60_000;

/**
 * A lock between processes, which expires when its holder dies. It saves work and guarantees nothing:
 * two waiters that find it stale at the same moment may both go on.
 */
export async function acquireLock(path: string, signal?: AbortSignal): Promise<() => Promise<void>> {
  const remove = () => rm(path, { recursive: true, force: true });

  async function tryToTake(): Promise<boolean> {
    try {
      await mkdir(path);
      return true;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
      const held = await stat(path).catch(() => undefined);
      if (held && Date.now() - held.mtimeMs > STALE_AFTER_MS) await remove();
      return false;
    }
  }

  await waitUntil(`another process releases ${path}`, tryToTake, signal, TIMEOUT_MS);
  // A missed heartbeat costs a second download at worst.
  const heartbeat = setInterval(() => void utimes(path, new Date(), new Date()).catch(() => {}), HEARTBEAT_MS);
  return () => {
    clearInterval(heartbeat);
    return remove();
  };
}
