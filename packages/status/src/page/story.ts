import type { PassRecord } from '@keelson/lifecycle/internal';
import type { Explanation } from '../explanation.js';
import { renderDocument } from './document.js';
import { html, type Content } from './html.js';
import { duration, elapsed } from './time.js';

const HEADLINES: Record<Explanation['state'], [tone: string, text: string]> = {
  running: ['busy', 'A pass is running'],
  queued: ['busy', 'Queued'],
  blocked: ['bad', 'Waiting for the cache'],
  'backing-off': ['bad', 'Failing, and backing off'],
  'given-up': ['bad', 'Failed, and waiting for a change'],
  waiting: ['warn', 'Waiting for a child'],
  paused: ['idle', 'Paused'],
  'filtered-out': ['idle', 'Filtered out'],
  invalid: ['bad', 'Invalid'],
  idle: ['good', 'Up to date'],
  unknown: ['idle', 'Unknown'],
  standby: ['idle', 'Another replica has it'],
  'not-running': ['bad', 'The controller is not running'],
};

const lines = (texts: readonly string[]) => texts.map((text) => html`<span class="cause">${text}</span>`);
const codes = (texts: readonly string[]) => texts.map((text) => html`<code>${text}</code> `);

/** One object's story. */
export function renderStory(story: Explanation, now: number): string {
  const {
    controller,
    key,
    state,
    message,
    holder,
    attempts,
    nextPassInMs,
    deletion,
    hotLoop,
    fights = [],
    passes,
  } = story;
  const [tone, text] = hotLoop
    ? ['warn', 'In a hot loop']
    : fights.length > 0 && state === 'idle'
      ? ['warn', 'In a fight']
      : HEADLINES[state];
  const facts: Content[] = [
    message,
    state === 'standby' && (holder ? html`Ask <code>${holder}</code>` : 'No replica is known to have it'),
    hotLoop &&
      html`Each pass rewrites ${codes(hotLoop.paths)} of ${hotLoop.object}, which causes the next. It has been slowed.`,
    ...fights.map(
      ({ object, paths, manager }) =>
        html`${manager ? codes([manager]) : 'Another writer '}keeps changing ${codes(paths)} of ${object}.`,
    ),
    deletion &&
      html`It has been terminating for ${elapsed(deletion.since, now)}, held by ${codes(deletion.finalizers)}`,
    attempts && `${attempts} ${attempts === 1 ? 'pass has' : 'passes in a row have'} failed.`,
    nextPassInMs !== undefined && `The next pass is due in ${duration(nextPassInMs)}.`,
  ];
  const body = html`<header class="row">
      <h1>${key}</h1>
      <span>Controller <code>${controller}</code> · <a href="statusz">All components</a></span>
    </header>
    <main>
      <section class="verdict ${tone}" id="verdict">
        <h2>${text}</h2>
        <ul>
          ${facts.filter(Boolean).map((fact) => html`<li>${fact}</li>`)}
        </ul>
      </section>
      ${passes.length > 0 && renderPasses(passes, now)}
    </main>`;
  return renderDocument(`${text} · ${key}`, body, now);
}

function renderPasses(passes: readonly PassRecord[], now: number): Content {
  const rows = passes.map(({ startedAt, durationMs, reasons, writes, waitingFor, error }) => {
    const [tone, outcome] = error ? ['bad', 'failed'] : waitingFor ? ['warn', 'waiting'] : ['good', 'ok'];
    return html`<tr>
      <td class="number">${elapsed(startedAt, now)} ago</td>
      <td class="number">${duration(durationMs)}</td>
      <td class="list">${lines(reasons)}</td>
      <td class="list">${writes.length > 0 ? lines(writes) : html`<span class="quiet">none</span>`}</td>
      <td class="wide"><span class="pill ${tone}">${outcome}</span> ${error ?? waitingFor}</td>
    </tr>`;
  });
  return html`<section id="passes">
    <h2>Last passes</h2>
    <div class="card">
      <table>
        <thead>
          <tr>
            <th class="number">Began</th>
            <th class="number">Took</th>
            <th>Reasons</th>
            <th>Writes</th>
            <th>Outcome</th>
          </tr>
        </thead>
        <tbody>
          ${rows}
        </tbody>
      </table>
    </div>
  </section>`;
}
