import { setImmediate } from 'node:timers/promises';

const SLICE_MS = 5;

/** Cuts long work into slices, so that probes are answered and the Lease is renewed meanwhile. */
export function createPacer(): { due(): boolean; rest(): Promise<void> } {
  let restedAt = performance.now();
  return {
    due: () => performance.now() - restedAt > SLICE_MS,
    async rest() {
      await setImmediate();
      restedAt = performance.now();
    },
  };
}
