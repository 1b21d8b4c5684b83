import { NAMES, type ContenderId } from '../lineup.js';
import { formatFigure, median, type Result } from './results.js';

const COLORS: Record<ContenderId, string> = { keelson: '#0b6bcb', controllerRuntime: '#d9822b', clientNode: '#9aa5b1' };
const COLUMNS = 2;
const MARGIN = 24;
const HEADER = 64;
const PANEL = { width: 430, height: 104, labels: 116, bars: 210, row: 21 };

/** A panel for each compared row, each on a scale of its own from zero. It has a background, so it suits dark pages. */
export function renderChart(results: readonly Result[]): string {
  const compared = results.filter(({ row, samples }) => row.ratios && samples.keelson);
  const width = 2 * MARGIN + COLUMNS * PANEL.width;
  const height = HEADER + Math.ceil(compared.length / COLUMNS) * PANEL.height;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img" font-family="system-ui, Helvetica, Arial, sans-serif" font-size="12" fill="#1f2933">`,
    '<title>Keelson, controller-runtime and client-node compared</title>',
    `<rect width="${width}" height="${height}" rx="8" fill="#fff"/>`,
    `<text x="${MARGIN}" y="34" fill="#52606d" font-size="13">Shorter is better. Each bar is a median, and its line runs from the lowest run to the highest.</text>`,
    ...compared.flatMap(panel),
    '</svg>\n',
  ].join('\n');
}

function panel({ row, samples }: Result, at: number): string[] {
  const ran = (Object.keys(NAMES) as ContenderId[]).filter((id) => samples[id]);
  const longest = Math.max(...Object.values(samples).flat());
  const x = (value: number) => PANEL.labels + Math.max(1, Math.round((value / longest) * PANEL.bars));
  const bars = ran.flatMap((id, line) => {
    const [low, middle, high] = [Math.min(...samples[id]!), median(samples[id])!, Math.max(...samples[id]!)];
    const y = 10 + line * PANEL.row;
    const weight = id === 'keelson' ? ' font-weight="600"' : '';
    return [
      `<text y="${y + 12}"${weight}>${NAMES[id]}</text>`,
      `<rect x="${PANEL.labels}" y="${y}" width="${x(middle) - PANEL.labels}" height="16" fill="${COLORS[id]}"/>`,
      `<path d="M${x(low)} ${y + 8}H${x(high)}" stroke="#1f2933"/>`,
      `<text x="${x(high) + 6}" y="${y + 12}"${weight}>${formatFigure(middle)} ${row.unit}</text>`,
    ];
  });
  return [
    `<g transform="translate(${MARGIN + (at % COLUMNS) * PANEL.width} ${HEADER + Math.floor(at / COLUMNS) * PANEL.height})">`,
    `<text font-size="13" font-weight="600">${row.work}</text>`,
    ...bars,
    '</g>',
  ];
}
