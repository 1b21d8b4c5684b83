import { isFailing, type CheckResult } from '../probes.js';
import type { ComponentSnapshot, Transition, StateName, StatusSnapshot } from '../snapshot.js';
import type { StatusSummary } from '../summary.js';
import { causeOf } from './components.js';
import { html, type Content, type Markup } from './html.js';
import { elapsed } from './time.js';

export interface Findings {
  readonly snapshot: StatusSnapshot | StatusSummary;
  readonly readyz: readonly CheckResult[];
  readonly healthz: readonly CheckResult[];
  /** Milliseconds since the epoch. */
  readonly now: number;
}

const MAX_LISTED = 8;
const failures = (results: readonly CheckResult[]) => results.filter(({ ok }) => !ok);

export function headline({ snapshot, readyz, healthz }: Findings): { tone: 'good' | 'warn' | 'bad'; text: string } {
  const ready = failures(readyz).length === 0;
  if (failures(healthz).length > 0)
    return { tone: 'bad', text: ready ? 'Ready, but unhealthy' : 'Not ready, and unhealthy' };
  if (!ready) return { tone: 'bad', text: 'Not ready' };
  return snapshot.components.some(isTroubled)
    ? { tone: 'warn', text: 'Ready, with problems' }
    : { tone: 'good', text: 'Ready' };
}

/** The answer to "why is this pod not ready?", from the same results as the probes give. */
export function renderVerdict(findings: Findings): Markup {
  const { snapshot, readyz, healthz, now } = findings;
  const { tone, text } = headline(findings);
  const blamed = new Set([...failures(readyz), ...failures(healthz)].map(({ name }) => name));
  const others = snapshot.components.filter(({ name }) => !blamed.has(name));
  const explain = ({ name, message }: CheckResult) => {
    if (name === 'lifecycle' && snapshot.state !== 'running') return standingItem(snapshot, now);
    const component = snapshot.components.find((other) => other.name === name && other.critical && isFailing(other));
    return component ? standingItem(component, now) : item(name, message);
  };
  return html`<section class="verdict ${tone}" id="verdict">
    <div class="row">
      <h2>${text}</h2>
      <span>${probePill('/readyz', readyz)} ${probePill('/healthz', healthz)}</span>
    </div>
    ${list('Not ready because', failures(readyz).map(explain))}
    ${list('Needs a restart because', failures(healthz).map(explain))} ${background(snapshot, others, now)}
  </section>`;
}

/** What else a reader should know. The status cannot tell which of these a start is waiting for, so it blames none. */
function background({ state }: Transition, components: readonly ComponentSnapshot[], now: number): Content {
  const items = (chosen: readonly ComponentSnapshot[]) => chosen.map((component) => standingItem(component, now));
  const inState = (wanted: StateName) => components.filter((component) => component.state === wanted);
  if (state === 'starting') return list('Not up yet', items([...components.filter(isFailing), ...inState('starting')]));
  if (state === 'stopping') return list('Still stopping', items(inState('stopping')));
  const troubled = components
    .filter(isTroubled)
    .map((component) =>
      component.reason === undefined
        ? item(component.name, html`has <a href="#work">${troubledWork(component)} work</a>`)
        : standingItem(component, now),
    );
  return list(state === 'running' ? 'Does not affect readiness' : 'In trouble', troubled);
}

function isTroubled(component: ComponentSnapshot): boolean {
  return component.reason !== undefined || troubledWork(component) !== '';
}

function troubledWork({
  details: { failing = [], active = [], hotLoops = [], fights = [] } = {},
}: ComponentSnapshot): string {
  return [
    failing.length > 0 && 'failing',
    active.some(({ overdue }) => overdue) && 'overdue',
    hotLoops.length > 0 && 'looping',
    fights.length > 0 && 'contested',
  ]
    .filter(Boolean)
    .join(' and ');
}

function probePill(path: string, results: readonly CheckResult[]): Markup {
  const [tone, outcome] = failures(results).length > 0 ? ['bad', 'fails'] : ['good', 'passes'];
  return html`<span class="pill ${tone}">${path} ${outcome}</span>`;
}

function standingItem(subject: Transition & { name: string }, now: number): Markup {
  return item(subject.name, html`${subject.state} for ${elapsed(subject.since, now)} ${causeOf(subject)}`);
}

function item(name: string, what: Content): Markup {
  return html`<li><code>${name}</code> ${what}</li>`;
}

function list(title: string, items: readonly Markup[]): Content {
  const more = items.length - MAX_LISTED;
  return (
    items.length > 0 &&
    html`<h3>${title}</h3>
      <ul>
        ${items.slice(0, MAX_LISTED)}${more > 0 && html`<li>and ${more} more</li>`}
      </ul>`
  );
}
