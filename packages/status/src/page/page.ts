import type { EventLoopState } from '@keelson/lifecycle/internal';
import { renderComponents, renderWork } from './components.js';
import { renderDocument } from './document.js';
import { html, type Content } from './html.js';
import { duration, elapsed } from './time.js';
import { timelinesOf } from './timeline.js';
import { headline, renderVerdict, type Findings } from './verdict.js';
import { renderWaterfall } from './waterfall.js';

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
  const { build, lastTerm, eventLoop } = snapshot;
  const body = html`<header class="row">
      <h1>${snapshot.name}</h1>
      <dl>
        ${fact('Replica', !withheld && snapshot.identity)}
        ${fact('State', html`${snapshot.state} for ${elapsed(snapshot.since, now)}`)}
        ${fact('Leader', leader(snapshot))}
        ${fact('Build', build && [build.version, `Keelson ${build.keelson}`, `Node ${build.node}`].filter(Boolean).join(', '))}
        ${fact('Event-loop lag', eventLoop && duration(eventLoop.lagMs))}
      </dl>
    </header>
    <main>
      ${renderVerdict(findings)} ${withheld && WITHHELD}
      ${lastTerm && html`<p class="note" id="last-term">${elapsed(lastTerm.endedAt, now)} ago, ${lastTerm.message ?? `term ${lastTerm.number} has ended: ${lastTerm.reason}`}.</p>`}
      ${renderStall(eventLoop?.lastStall, now)} ${renderWork(snapshot)} ${!withheld && renderLookUp(snapshot)}
      ${renderComponents(snapshot, now)} ${renderShards(snapshot)} ${timelinesOf(snapshot, now).map(renderWaterfall)}
    </main>`;
  return renderDocument(`${headline(findings).text} · ${snapshot.name}`, body, now);
}

function renderStall(stall: EventLoopState['lastStall'], now: number): Content {
  if (!stall) return false;
  const during = stall.work.length > 0 && `, during ${stall.work.join(', ')}`;
  return html`<p class="note">
    ${elapsed(stall.at, now)} ago, the event loop stalled for ${duration(stall.durationMs)}${during}.
  </p>`;
}

function renderShards({ shards = [] }: Findings['snapshot']): Content {
  const byHolder = new Map<string, number[]>();
  for (const { index, holder, term } of shards) {
    const name = holder ?? (term === undefined ? 'no holder' : 'held');
    byHolder.set(name, [...(byHolder.get(name) ?? []), index]);
  }
  const rows = [...byHolder].map(
    ([holder, indexes]) =>
      html`<tr>
        <td><code>${holder}</code></td>
        <td class="number">${indexes.length}</td>
        <td class="wide">${indexes.join(', ')}</td>
      </tr>`,
  );
  return (
    rows.length > 0 &&
    html`<section id="shards">
      <h2>Shards</h2>
      <div class="card">
        <table>
          <thead>
            <tr>
              <th>Holder</th>
              <th class="number">Count</th>
              <th>Shards</th>
            </tr>
          </thead>
          <tbody>
            ${rows}
          </tbody>
        </table>
      </div>
    </section>`
  );
}

function renderLookUp({ components }: Findings['snapshot']): Content {
  const controllers = components.filter(({ kind }) => kind === 'controller');
  return (
    controllers.length > 0 &&
    html`<section>
      <h2>Ask about one object</h2>
      <form>
        <select name="controller" aria-label="Controller">
          ${controllers.map(({ name }) => html`<option value="${name}">${name}</option>`)}
        </select>
        <input name="key" aria-label="Key" placeholder="namespace/name" required />
        <button>Show</button>
      </form>
    </section>`
  );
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
