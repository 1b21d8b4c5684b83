import type { ContenderId } from '../lineup.js';
import type { Row } from '../rows.js';

export interface Result {
  readonly row: Row;
  samples: Partial<Record<ContenderId, number[]>>;
}

export function median(samples: readonly number[] | undefined): number | undefined {
  if (!samples?.length) return undefined;
  const sorted = samples.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

export function formatFigure(value: number): string {
  return value.toLocaleString(
    'en-US',
    Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 },
  );
}

/** What `--json` writes. A contender that did not run has `null`. */
export function toJson(results: readonly Result[]) {
  const rows = results.map(({ row: { id, unit }, samples }) => ({
    id,
    unit,
    keelson: median(samples.keelson) ?? null,
    controllerRuntime: median(samples.controllerRuntime) ?? null,
    clientNode: median(samples.clientNode) ?? null,
  }));
  return { rows };
}
