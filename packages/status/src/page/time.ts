import { html, type Markup } from './html.js';

/** At most two units: the page is for a glance, and the JSON has the exact figures. */
export function duration(exactMs: number): string {
  const ms = Math.max(0, Math.round(exactMs));
  if (ms < 1_000) return ms === 0 ? '<1 ms' : `${ms} ms`;
  if (ms < 59_950) return `${(ms / 1_000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1_000);
  const [minutes, hours, days] = [60, 3_600, 86_400].map((unit) => Math.floor(seconds / unit)) as [
    number,
    number,
    number,
  ];
  if (hours === 0) return `${minutes} min ${seconds % 60} s`;
  return days === 0 ? `${hours} h ${minutes % 60} min` : `${days} d ${hours % 24} h`;
}

export function elapsed(since: string, now: number): Markup {
  return html`<time datetime="${since}" title="${since}">${duration(now - Date.parse(since))}</time>`;
}
