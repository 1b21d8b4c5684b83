import type { Explain } from './cause.js';
import type { ComponentSnapshot, Transition, StatusSnapshot } from './snapshot.js';

export type Probe = 'readyz' | 'healthz';

export interface ProbeOptions {
  /** Runs only the check, or asks only about the component, of this name. */
  readonly only?: string;
  /** Names to skip. */
  readonly exclude?: readonly string[];
  /** With `false`, a failure's `message` has only the state and the reason, and no error text. @defaultValue true */
  readonly details?: boolean;
  readonly signal?: AbortSignal;
}

export interface CheckResult {
  readonly name: string;
  readonly ok: boolean;
  /** Why it failed. */
  readonly message?: string;
}

type Facts = Omit<StatusSnapshot, 'checks'>;

/** The checks that follow from the reported states. Asked by name, any component answers, critical or not. */
export function builtInChecks(probe: Probe, facts: Facts, byName: boolean, explain: Explain): CheckResult[] {
  const judge = (name: string, transition: Transition, failed: boolean): CheckResult => {
    if (!failed) return { name, ok: true };
    // The line already says "failed".
    const parts = [transition.state === 'failed' ? '' : transition.state, explain(transition)];
    return { name, ok: false, message: parts.filter(Boolean).join(': ') };
  };
  const components = facts.components.filter(({ critical }) => critical || byName);
  if (probe === 'healthz') {
    return [
      { name: 'ping', ok: true },
      ...components.map((component) =>
        judge(component.name, component, component.critical && component.state === 'failed'),
      ),
      ...facts.wedged.map((wedged) => ({ name: wedged.name, ok: false, message: `wedged: ${explain(wedged)}` })),
    ];
  }
  const fails = byName ? (component: ComponentSnapshot) => isDown(component, facts) : isFailing;
  return [
    judge('lifecycle', facts, facts.state !== 'running'),
    ...components.map((component) => judge(component.name, component, fails(component))),
  ];
}

export function isFailing({ state }: Transition): boolean {
  return state === 'retrying' || state === 'failed';
}

function isDown({ state }: Transition, service: Transition): boolean {
  // What has stopped in a running service has finished its work.
  if (state === 'stopped') return service.state !== 'running';
  return state !== 'running' && state !== 'standby' && state !== 'degraded';
}
