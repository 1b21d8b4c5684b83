import { isFailing, type CheckResult } from '../probes.js';
import type { StatusSnapshot } from '../snapshot.js';
import { causeOf } from './components.js';
import { html, type Content, type Markup } from './html.js';
import { elapsed } from './time.js';

export interface Findings {
  readonly snapshot: StatusSnapshot;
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
  return troubles(snapshot).length > 0
    ? { tone: 'warn', text: 'Ready, with problems' }
    : { tone: 'good', text: 'Ready' };
}

/** The answer to "why is this pod not ready?", from the same results as the probes give. */
export function renderVerdict(findings: Findings): Markup {
  const { snapshot, readyz, healthz } = findings;
  const { tone, text } = headline(findings);
  const blamed = new Set([...failures(readyz), ...failures(healthz)].map(({ name }) => name));
  const explain = (result: CheckResult) =>
    result.name === 'lifecycle' && snapshot.state !== 'running'
      ? lifecycleReasons(findings)
      : item(result.name, result.message);
  const others = troubles(snapshot).filter(({ name }) => !blamed.has(name) && snapshot.state === 'running');
  const pill = (name: string, results: readonly CheckResult[]) =>
    failures(results).length > 0
      ? html`<span class="pill bad">${name} fails</span>`
      : html`<span class="pill good">${name} passes</span>`;
  return html`<section class="verdict ${tone}" id="verdict">
    <div class="row">
      <h2>${text}</h2>
      <span>${pill('/readyz', readyz)} ${pill('/healthz', healthz)}</span>
    </div>
    ${list('Not ready because', failures(readyz).flatMap(explain))}
    ${list(
      'Needs a restart because',
      failures(healthz).map(({ name, message }) => item(name, message)),
    )}
    ${list(
      'Does not affect readiness',
      others.map(({ name, what }) => item(name, what)),
    )}
  </section>`;
}

/** While it starts or stops, the reason is whatever it is waiting for. */
function lifecycleReasons({ snapshot, now }: Findings): Markup[] {
  const { name, state, since, components } = snapshot;
  const awaited = components.filter((component) =>
    state === 'starting' ? component.state === 'starting' || isFailing(component) : component.state === 'stopping',
  );
  return [
    item(name, html`${state} for ${elapsed(since, now)} ${causeOf(snapshot)}`),
    ...awaited
      // A critical component that is failing has a line of its own.
      .filter((component) => !(component.critical && isFailing(component)))
      .sort((a, b) => Number(isFailing(b)) - Number(isFailing(a)))
      .map((component) =>
        item(component.name, html`${component.state} for ${elapsed(component.since, now)} ${causeOf(component)}`),
      ),
  ];
}

function troubles({ components }: StatusSnapshot): { name: string; what: Content }[] {
  return components.flatMap((component): { name: string; what: Content }[] => {
    const { name, state, reason, details } = component;
    if (reason !== undefined) return [{ name, what: html`${state} ${causeOf(component)}` }];
    const failing = details?.failing?.length ? 'failing' : '';
    const overdue = details?.active?.some((work) => work.overdue) ? 'overdue' : '';
    const kinds = [failing, overdue].filter(Boolean).join(' and ');
    return kinds ? [{ name, what: html`has <a href="#work">${kinds} work</a>` }] : [];
  });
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
