import { createManualClock, whenAborted } from '../src/index.js';

/** Telemetry on a manual clock that remembers what it is told, and a scope that a test can abort. */
export function createRig() {
  const clock = createManualClock();
  const lines = [];
  const history = {};
  const write = (level) => (fields, message) => lines.push(`${level}: ${message ?? fields}`);
  const log = { debug() {}, info: write('info'), warn: write('warn'), error: write('error'), child: () => log };
  const record = (name) => (next) => {
    if (history[name]?.at(-1) !== next.state) (history[name] ??= []).push(next.state);
  };
  const status = {
    component: ({ name }) => ({ set: record(name), remove() {} }),
    has: () => false,
    service: record('service'),
  };
  const [stopping, overrun] = [new AbortController(), new AbortController()];
  const verdicts = [];
  const scope = {
    signal: stopping.signal,
    overrun: overrun.signal,
    busy: () => () => {},
    report(verdict) {
      verdicts.push(verdict);
      if (verdict.action === 'fail') stopping.abort(verdict.error);
    },
  };
  const stateOf = (name) => history[name]?.at(-1);
  return { clock, lines, history, stateOf, verdicts, scope, stopping, overrun, telemetry: { log, status, clock } };
}

/** Shows how a promise has settled so far. */
export function follow(promise) {
  const outcome = { state: 'pending', error: undefined };
  promise.then(
    () => (outcome.state = 'resolved'),
    (error) => Object.assign(outcome, { state: 'rejected', error }),
  );
  return outcome;
}

export const never = () => new Promise(() => {});

export const wellBehaved = (name, events = []) => ({
  name,
  async run({ signal, ready }) {
    events.push(`start ${name}`);
    ready();
    await whenAborted(signal);
    events.push(`stop ${name}`);
  },
});

export const broken = (name, error = new Error(`${name} broke`)) => ({ name, run: () => Promise.reject(error) });
