import { html, type Markup } from './html.js';
import { duration } from './time.js';
import type { Span, Timeline } from './timeline.js';

/** In percent. An instant still has to be seen. */
const MIN_BAR_WIDTH = 0.4;

/** Bars are SVG because their geometry is attributes there, and the page's policy forbids inline styles. */
export function renderWaterfall({ title, spans, waitedMs }: Timeline): Markup {
  const start = Math.min(...spans.map((span) => span.start));
  const totalMs = Math.max(...spans.map((span) => span.start + span.durationMs)) - start;
  const percent = (ms: number) => (100 * ms) / Math.max(totalMs, 1);
  const row = (span: Span) => {
    const width = Math.max(percent(span.durationMs), MIN_BAR_WIDTH);
    const x = Math.min(percent(span.start - start), 100 - width);
    return html`<tr class="${span.kind}">
      <th scope="row">${span.label} ${span.kind === 'failed' && html`<span class="pill bad">failed</span>`}</th>
      <td class="number">${duration(span.durationMs)}</td>
      <td>
        <svg aria-hidden="true">
          <rect x="${x.toFixed(2)}%" width="${width.toFixed(2)}%" height="100%" rx="2"></rect>
        </svg>
      </td>
    </tr>`;
  };
  const waited = waitedMs !== undefined && `, after waiting ${duration(waitedMs)} for leadership`;
  return html`<section class="waterfall">
    <h2>${title} <span class="quiet">${duration(totalMs)}${waited}</span></h2>
    <div class="card">
      <table>
        <tbody>
          ${spans.map(row)}
        </tbody>
      </table>
    </div>
  </section>`;
}
