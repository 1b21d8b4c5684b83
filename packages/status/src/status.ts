import { hostname } from 'node:os';
import type { Telemetry } from '@keelson/lifecycle';
import { checkOptions, option, resolveTelemetry, type StatusReporter } from '@keelson/lifecycle/internal';
import { causeText, reasonText } from './cause.js';
import { createChecks, probeRule, type Check, type CheckOptions } from './checks.js';
import { complainTo } from './complain.js';
import type { Explanation } from './explanation.js';
import { createHandler, type Audience, type StatusHandler } from './handler.js';
import { createLedger } from './ledger.js';
import { builtInChecks, type CheckResult, type Probe, type ProbeOptions } from './probes.js';
import type { Sources } from './routes.js';
import type { StatusSnapshot } from './snapshot.js';
import { createSubscribers } from './subscribers.js';
import { VERSION } from './version.js';

export interface StatusOptions {
  readonly name: string;
  /** The program's own, such as a tag or a commit. */
  readonly version?: string;
  /** Names this replica, until a leadership report does. @defaultValue the host's name */
  readonly identity?: string;
  /** Who sees object names and error text through `handler`. @defaultValue 'loopback' */
  readonly details?: Audience;
  /** `log` hears of listeners that throw; without it they are process warnings. `clock` times the checks. */
  readonly telemetry?: Partial<Telemetry>;
}

export interface Status {
  /** What other packages write to: give it to them as `telemetry.status`. */
  readonly reporter: StatusReporter;
  /** Serves the probes, `/statusz`, and the `/metrics` of `createMetrics({ status })`, on a server of your own. */
  readonly handler: StatusHandler;
  snapshot(): StatusSnapshot;
  /** Where one key of a controller stands. Nothing if there is no such controller. */
  explain(controller: string, key: string): Promise<Explanation | undefined>;
  /** Calls back on each change, in order, but not for one in a component's `details`. Returns the undo. */
  subscribe(listener: (snapshot: StatusSnapshot) => unknown): () => void;
  /** Adds a check that runs on each request to that probe. Returns the undo. */
  addCheck(probe: Probe, name: string, check: Check, options?: CheckOptions): () => void;
  /** Makes `/readyz` pass for the rest of the start, for a process that cannot finish starting until it gets traffic. */
  readyWhileStarting(): void;
  /** What the probe would answer now, sorted by name. It passes when every result is `ok`. */
  probe(probe: Probe, options?: ProbeOptions): Promise<CheckResult[]>;
}

const SOURCES = Symbol('what the handler serves');

/** One place for the state of a process and of its parts. */
export function createStatus(options: StatusOptions): Status {
  checkOptions('createStatus', options, {
    name: option.required(option.text),
    version: option.text,
    identity: option.text,
    details: option.oneOf('loopback', 'everyone'),
    telemetry: option.object,
  });
  const subscribers = createSubscribers(snapshot, complainTo(options.telemetry));
  const ledger = createLedger(options.name, options.identity ?? hostname(), subscribers.notify);
  const checks = createChecks(resolveTelemetry(options.telemetry).clock, subscribers.notify);

  const build = { ...(options.version && { version: options.version }), keelson: VERSION, node: process.versions.node };
  let needsTraffic = false;

  function snapshot(): StatusSnapshot {
    return { ...ledger.read({ details: true }), build, checks: checks.latest() };
  }

  async function probe(probe: Probe, probeOptions: ProbeOptions = {}): Promise<CheckResult[]> {
    checkOptions('probe', { probe }, { probe: probeRule });
    checkOptions('probe', probeOptions, {
      only: option.text,
      exclude: option.array,
      details: option.boolean,
      signal: option.object,
    });
    const { only, exclude = [], details = true, signal } = probeOptions;
    const explain = details ? causeText : reasonText;
    signal?.throwIfAborted();
    const isEarly = needsTraffic && ledger.read({ details: false }).state === 'starting';
    if (isEarly && probe === 'readyz' && only === undefined) return [{ name: 'lifecycle', ok: true }];
    const isChosen = (name: string) => (only === undefined || name === only) && !exclude.includes(name);
    const custom = await checks.run(probe, isChosen, explain, signal);
    // Read last, so that a stop which began during a slow check is not answered with "ready".
    const builtIn = builtInChecks(probe, ledger.read({ details: false }), only !== undefined, explain);
    return [...builtIn.filter(({ name }) => isChosen(name)), ...custom].sort(byName);
  }

  const sources: Sources = { status: { snapshot, probe, explain: ledger.explain } };
  const status = {
    [SOURCES]: sources,
    reporter: ledger.reporter,
    handler: createHandler(sources, options.details, complainTo(options.telemetry)),
    snapshot,
    explain: ledger.explain,
    subscribe: subscribers.add,
    addCheck: checks.add,
    readyWhileStarting: () => void (needsTraffic = true),
    probe,
  };
  return status;
}

/** Adds `/metrics` to what the status's handler serves. */
export function serveMetrics(status: Status & { readonly [SOURCES]?: Sources }, metrics: Sources['metrics']): void {
  if (status[SOURCES]) status[SOURCES].metrics = metrics;
}

/** Not `localeCompare`: the order must not depend on the locale. */
function byName(a: CheckResult, b: CheckResult): number {
  return Number(a.name > b.name) - Number(a.name < b.name);
}
