import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/** What stays alive after a full collection, buffers included. */
export function liveBytes(): number {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc') as () => void;
  collect();
  collect(); // Buffers that the first one found dead are counted until the next.
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}
