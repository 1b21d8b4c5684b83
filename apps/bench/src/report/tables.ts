import { NAMES } from '../lineup.js';
import { formatFigure, median, type Result } from './results.js';

const PEERS = ['controllerRuntime', 'clientNode'] as const;

/** The comparison and Keelson's own limits, as Markdown. Without `described`, they are narrower, for a terminal. */
export function renderTables(results: readonly Result[], { described }: { described: boolean }): string {
  const compared = results.filter(({ row }) => row.ratios);
  const alone = results.filter(({ row }) => !row.ratios);
  const head = described ? ['Row', 'Work'] : ['Row'];
  const name = ({ row }: Result) => (described ? [`\`${row.id}\``, row.work] : [row.id]);
  const tables = [
    table([...head, 'Unit', ...Object.values(NAMES)], compared, (result) => [
      ...name(result),
      result.row.unit,
      ...(['keelson', ...PEERS] as const).map((id) => figure(result.samples[id])),
    ]),
    table(['Row', ...PEERS.flatMap((id) => [`Keelson ÷ ${NAMES[id]}`, 'Target'])], compared, (result) => [
      name(result)[0]!,
      ...PEERS.flatMap((id) => ratio(result, id)),
    ]),
    table([...head, 'Unit', 'Keelson', 'Target'], alone, (result) => {
      const { row, samples } = result;
      const judged = row.everyRun && samples.keelson ? Math.max(...samples.keelson) : median(samples.keelson);
      return [
        ...name(result),
        row.unit,
        figure(samples.keelson),
        row.least ? verdict(judged, row.least, '≥') : verdict(judged, row.limit),
      ];
    }),
  ];
  return tables.filter(Boolean).join('\n\n');
}

/** The median, then the lowest and highest. */
function figure(samples: number[] | undefined): string {
  if (!samples) return '';
  const spread = `(${formatFigure(Math.min(...samples))} to ${formatFigure(Math.max(...samples))})`;
  return formatFigure(median(samples)!) + (samples.length > 1 ? ` ${spread}` : '');
}

function ratio({ row, samples }: Result, peer: (typeof PEERS)[number]): string[] {
  const [ours, theirs] = [median(samples.keelson), median(samples[peer])];
  const value = ours === undefined || theirs === undefined ? undefined : ours / theirs;
  return [value === undefined ? '' : formatRatio(value), verdict(value, row.ratios?.[peer])];
}

/** Rounded up, so that a narrow miss never reads the same as its target. */
const formatRatio = (value: number) =>
  value.toLocaleString('en-US', { maximumSignificantDigits: 3, roundingMode: 'ceil' });

function verdict(value: number | undefined, limit: number | undefined, sign: '≤' | '≥' = '≤'): string {
  if (limit === undefined) return '';
  const isMet = sign === '≤' ? value! <= limit : value! >= limit;
  return `${sign} ${formatFigure(limit)}: ${value === undefined ? 'not measured' : isMet ? 'met' : '**missed**'}`;
}

function table(head: string[], results: readonly Result[], cellsOf: (result: Result) => string[]): string {
  if (results.length === 0) return '';
  const body = results.map(cellsOf);
  const widths = head.map((title, at) => Math.max(title.length, ...body.map((cells) => cells[at]!.length)));
  const line = (cells: string[]) => `| ${cells.map((cell, at) => cell.padEnd(widths[at]!)).join(' | ')} |`;
  return [head, widths.map((width) => '-'.repeat(width)), ...body].map(line).join('\n');
}
