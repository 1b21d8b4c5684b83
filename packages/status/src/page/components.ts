import type { ComponentSnapshot, Transition, StateName, StatusSnapshot } from '../snapshot.js';
import { html, type Content, type Markup } from './html.js';
import { duration, elapsed } from './time.js';

const TONES: Record<StateName, string> = {
  failed: 'bad',
  retrying: 'bad',
  degraded: 'warn',
  stopping: 'busy',
  starting: 'busy',
  pending: 'idle',
  running: 'good',
  standby: 'idle',
  stopped: 'idle',
};
const WORST_FIRST = Object.keys(TONES);
const MAX_ACTIVE_ROWS = 10;
/** Work that has run for less is gone before anyone can read of it. */
const LONG_RUNNING_MS = 1_000;

export function causeOf({ reason, message, causes = [] }: Transition): Content {
  if (reason === undefined) return false;
  const deeper = causes.map((cause) => html`<span class="deeper">caused by ${cause}</span>`);
  return html`<span class="cause"><b>${reason}</b> ${message} ${deeper}</span>`;
}

export function renderComponents({ components }: Pick<StatusSnapshot, 'components'>, now: number): Markup {
  const rank = ({ state }: Transition) => WORST_FIRST.indexOf(state);
  const rows = components
    .toSorted((a, b) => rank(a) - rank(b) || Number(b.critical) - Number(a.critical))
    .map(
      (component) =>
        html`<tr>
          <td><code>${component.name}</code> ${component.critical && html`<span class="tag">critical</span>`}</td>
          <td class="quiet">${component.kind}</td>
          <td><span class="pill ${TONES[component.state]}">${component.state}</span></td>
          <td class="number">${elapsed(component.since, now)}</td>
          <td class="number queue">${component.details?.queueDepth}</td>
          <td class="wide">${causeOf(component)} <span class="quiet">${facts(component, now)}</span></td>
        </tr>`,
    );
  return html`<section id="components">
    <h2>Components</h2>
    ${
      rows.length === 0
        ? html`<p class="quiet">None has been declared.</p>`
        : html`<div class="card">
            <table>
              <thead>
                <tr>
                  <th>Name</th>
                  <th>Kind</th>
                  <th>State</th>
                  <th class="number">For</th>
                  <th class="number">Queue</th>
                  <th>Cause and details</th>
                </tr>
              </thead>
              <tbody>
                ${rows}
              </tbody>
            </table>
          </div>`
    }
  </section>`;
}

function facts({ details = {}, detailsError }: ComponentSnapshot, now: number): Content {
  const { objects, active = [], lastContact, failingKeys, givenUpKeys, certificateExpiresAt } = details;
  const present = [
    objects !== undefined && `${objects} ${objects === 1 ? 'object' : 'objects'}`,
    active.length > 0 && `${active.length} in progress`,
    failingKeys && `${failingKeys} failing${givenUpKeys ? `, of which ${givenUpKeys} given up` : ''}`,
    certificateExpiresAt && `certificate expires in ${duration(Date.parse(certificateExpiresAt) - now)}`,
    lastContact !== undefined && html`last contact ${elapsed(lastContact, now)} ago`,
    detailsError !== undefined && `cannot read its details: ${detailsError}`,
  ].filter(Boolean);
  return present.map((fact, index) => [index > 0 && ' · ', fact]);
}

export function renderWork({ components }: Pick<StatusSnapshot, 'components'>): Content {
  const controllers = new Set(components.flatMap(({ kind, name }) => (kind === 'controller' ? name : [])));
  const link = (controller: string, key: string) =>
    controllers.has(controller) && !key.endsWith('/*')
      ? html`<a href="?${String(new URLSearchParams({ controller, key }))}">${key}</a>`
      : key;
  const row = (component: string, key: string, tone: string, state: string, note: string) =>
    html`<tr>
      <td><code>${component}</code></td>
      <td><code>${link(component, key)}</code></td>
      <td><span class="pill ${tone}">${state}</span></td>
      <td class="wide">${note}</td>
    </tr>`;
  const rows = components.flatMap(
    ({ name, details: { active = [], failing = [], namespaces = [], hotLoops = [], fights = [] } = {} }) => [
      ...hotLoops.map(({ key, object, paths }) =>
        row(name, key, 'warn', 'hot loop', `rewrites ${paths.join(', ')} of ${object}`),
      ),
      ...fights.map(({ key, object, paths, manager = 'another writer' }) =>
        row(name, key, 'warn', 'fight', `${manager} keeps changing ${paths.join(', ')} of ${object}`),
      ),
      ...namespaces.map((namespace) => row(name, `${namespace.name}/*`, 'warn', 'namespace', namespace.message)),
      ...active
        .filter(({ overdue, runningMs }, index) => overdue || (runningMs >= LONG_RUNNING_MS && index < MAX_ACTIVE_ROWS))
        .map(({ key, runningMs, overdue }) =>
          row(
            name,
            key,
            overdue ? 'bad' : 'busy',
            overdue ? 'overdue' : 'in progress',
            `running for ${duration(runningMs)}`,
          ),
        ),
      ...failing.map(({ key, attempts, message }) => row(name, key, 'warn', `failed ${attempts}×`, message)),
    ],
  );
  return (
    rows.length > 0 &&
    html`<section id="work">
      <h2>Failing and long-running work</h2>
      <div class="card">
        <table>
          <thead>
            <tr>
              <th>Component</th>
              <th>Key</th>
              <th>State</th>
              <th>Details</th>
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
