import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import type { Resource } from '@keelson/client';
import { resourceName } from '@keelson/client/internal';
import { isWatermark, type Watermark } from './watermark.js';

/** What a term asks of an informer: every write from before `since`. The hints, by scope key, vouch for those. */
export interface CatchUp {
  readonly since: number;
  readonly hints: ReadonlyMap<string, Watermark>;
  readonly signal: AbortSignal;
}

/** A watermark for each scope key. It travels on the Lease, so other versions of this package read it too. */
type Hint = Record<string, Watermark>;

interface Vouching {
  readonly resource: Resource;
  readonly partitions: readonly {
    readonly scopeKey: string;
    watermark(signal: AbortSignal): Promise<Watermark | undefined>;
  }[];
}

/** A longer one, as for hundreds of namespaces, goes as `{ brotli }`: the same JSON, compressed and in base64. */
const MAX_PLAIN_LENGTH = 30 * 1024;
const MAX_EXPANDED_BYTES = 4 * 1024 * 1024;
/** The default of 11 would take a second. */
const QUALITY = { params: { [constants.BROTLI_PARAM_QUALITY]: 5 } };

/** Whatever is not understood is left out, and costs a list. */
export function readHint(hint: unknown): ReadonlyMap<string, Watermark> {
  const entries = Object.entries<unknown>(Object(expand(hint)));
  return new Map(entries.filter((entry): entry is [string, Watermark] => isWatermark(entry[1])));
}

/** Vouches only for partitions that have caught up, and for resources whose every write got a definite answer. */
export async function composeHint(
  informers: readonly Vouching[],
  ledger: { isDefinite(resource: string): boolean },
  signal: AbortSignal,
): Promise<unknown> {
  const hint: Hint = {};
  const marking = informers.flatMap(({ partitions, resource }) =>
    partitions.map(async (partition) => {
      const mark = await partition.watermark(signal);
      if (mark && ledger.isDefinite(resourceName(resource))) hint[partition.scopeKey] = mark;
    }),
  );
  await Promise.all(marking);
  const text = JSON.stringify(hint);
  if (text.length > MAX_PLAIN_LENGTH) return { brotli: brotliCompressSync(text, QUALITY).toString('base64') };
  return Object.keys(hint).length > 0 ? hint : undefined;
}

function expand(hint: unknown): unknown {
  const { brotli } = Object(hint) as { brotli?: unknown };
  if (typeof brotli !== 'string') return hint;
  try {
    const bytes = brotliDecompressSync(Buffer.from(brotli, 'base64'), { maxOutputLength: MAX_EXPANDED_BYTES });
    return JSON.parse(bytes.toString());
  } catch {
    return undefined;
  }
}
