import { createHash } from 'node:crypto';
import { renderComponents, renderWork } from './components.js';
import { html, Markup, type Content } from './html.js';
import { STYLE } from './style.js';
import { elapsed } from './time.js';
import { timelinesOf } from './timeline.js';
import { headline, renderVerdict, type Findings } from './verdict.js';
import { renderWaterfall } from './waterfall.js';

/** Allows the page's own style and nothing else. */
export const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  `style-src 'sha256-${createHash('sha256').update(STYLE).digest('base64')}'`,
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ');

const WITHHELD = html`<p class="quiet" id="withheld">
  Error text, object names and failing work are shown only on loopback. To see them, use
  <code>kubectl port-forward</code> and open this page at <code>localhost</code>.
</p>`;

export function renderPage(findings: Findings): string {
  const { snapshot, now } = findings;
  const withheld = 'detailsWithheld' in snapshot;
  const fact = (term: string, value: Content) =>
    value &&
    html`<div>
      <dt>${term}</dt>
      <dd>${value}</dd>
    </div>`;
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>${headline(findings).text} · ${snapshot.name}</title>
        ${new Markup(`<style>${STYLE}</style>`)}
      </head>
      <body>
        <header class="row">
          <h1>${snapshot.name}</h1>
          <dl>
            ${fact('Replica', !withheld && snapshot.identity)}
            ${fact('State', html`${snapshot.state} for ${elapsed(snapshot.since, now)}`)}
            ${fact('Leader', leader(snapshot))}
          </dl>
        </header>
        <main>
          ${renderVerdict(findings)} ${withheld && WITHHELD} ${renderComponents(snapshot, now)} ${renderWork(snapshot)}
          ${timelinesOf(snapshot, now).map(renderWaterfall)}
        </main>
        <footer>As of ${new Date(now).toISOString()}. Reload to update. This address gives JSON to curl.</footer>
      </body>
    </html>`.text;
}

/** Nothing for a service that holds no election. */
function leader(snapshot: Findings['snapshot']): string | undefined {
  const { leader, term, holder, fenced, components } = snapshot;
  if (leader) {
    const fence = fenced !== undefined && (fenced ? 'fenced' : 'unfenced');
    return ['this replica', term !== undefined && `term ${term}`, fence].filter(Boolean).join(', ');
  }
  const unnamed = 'detailsWithheld' in snapshot ? 'not this replica' : 'none known';
  return holder || (components.some(({ state }) => state === 'standby') ? unnamed : undefined);
}
