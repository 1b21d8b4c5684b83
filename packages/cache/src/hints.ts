import { resourceName } from '@keelson/client/internal';
import type { SharedInformer } from './shared-informer.js';
import { isWatermark, type Watermark } from './watermark.js';
import type { WriteLedger } from './writes.js';

/** A watermark for each scope key. It travels on the Lease, so other versions of this package read it too. */
type Hint = Record<string, Watermark>;

/** Whatever is not understood is left out, and costs a list. */
export function readHint(hint: unknown): ReadonlyMap<string, Watermark> {
  const entries = Object.entries<unknown>(Object(hint));
  return new Map(entries.filter((entry): entry is [string, Watermark] => isWatermark(entry[1])));
}

/** Vouches only for informers that have caught up, and for resources whose every write got a definite answer. */
export async function composeHint(
  caughtUp: readonly SharedInformer[],
  ledger: WriteLedger,
  signal: AbortSignal,
): Promise<Hint | undefined> {
  const hint: Hint = {};
  const marking = caughtUp.flatMap(({ partitions, resource, definition }) =>
    partitions.map(async (partition, at) => {
      const mark = await partition.watermark(signal);
      if (mark && ledger.isDefinite(resourceName(resource))) hint[definition.scopeKeys[at]!] = mark;
    }),
  );
  await Promise.all(marking);
  return Object.keys(hint).length > 0 ? hint : undefined;
}
