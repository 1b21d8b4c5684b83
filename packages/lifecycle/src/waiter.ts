import { systemClock, type Clock } from './clock.js';
import { defer } from './deferred.js';
import type { FailurePolicy, Verdict } from './policy.js';
import { awaitPrerequisites, type Prerequisite } from './prerequisite.js';
import type { Launch, Scope } from './scope.js';

export interface WaiterOptions {
  /** The runnable on whose behalf it waits. @defaultValue the prerequisite, which is wanted for its own sake */
  readonly runnable?: string;
  /** @defaultValue 'fail' */
  readonly policy?: FailurePolicy;
  /** How long it may hold up a start, unless its policy is `'fail'`. @defaultValue until the first failure */
  readonly patienceMs?: number;
  readonly clock?: Clock;
}

/**
 * Holds up a start until a prerequisite is ready. What keeps trying, as an informer does, has no failure policy: whoever
 * waits for it has. Under `'fail'` the start waits until the prerequisite is overdue, and otherwise until it first fails.
 */
export class Waiter {
  readonly #options: WaiterOptions;
  readonly #policy: FailurePolicy;

  constructor(options: WaiterOptions) {
    const { runnable, policy = 'fail' } = options;
    this.#options = options;
    // A runnable puts the question to its own function when it starts, which should not be asked twice.
    this.#policy = runnable && typeof policy === 'function' ? 'retry' : policy;
  }

  /** Reports each failure to the scope, and calls `onGiveUp` if its policy ends the wait. */
  awaitStart(prerequisite: Prerequisite, signal: AbortSignal, scope: Scope, onGiveUp: (error: Error) => void): Launch {
    return this.#wait(prerequisite, signal, this.#policy, (verdict) => {
      scope.report(verdict);
      if (verdict.action !== 'retry') onGiveUp(verdict.error);
    });
  }

  /** For a prerequisite that has started before. Nothing fails for good: under `'fail'`, `onOverdue` is told to try again. */
  awaitAgain(prerequisite: Prerequisite, signal: AbortSignal, onOverdue: (verdict: Verdict) => void): Launch {
    if (this.#policy !== 'fail') return this.#wait(prerequisite, signal, 'retry', () => {});
    const component = prerequisite.name;
    return this.#wait(prerequisite, signal, 'fail', ({ error }) => onOverdue({ component, error, action: 'retry' }));
  }

  #wait(prerequisite: Prerequisite, signal: AbortSignal, policy: FailurePolicy, report: (verdict: Verdict) => void) {
    const { name } = prerequisite;
    const { runnable: component = name, patienceMs, clock = systemClock } = this.#options;
    const started = defer();
    if (patienceMs && policy !== 'fail') void started.promise.then(clock.setTimer(patienceMs, started.resolve));
    let latest: Error | undefined;
    const onSetback = (error: Error, verdict: Verdict | undefined) => {
      latest = error;
      if (verdict) report(verdict);
      if (policy !== 'fail') started.resolve();
    };
    void awaitPrerequisites([prerequisite], signal, { component, policy, onSetback })
      .then((verdict) => verdict && report(verdict), ignoreAbort)
      .finally(started.resolve);
    return { started: started.promise, describe: () => (latest ? `${name} (${latest.message})` : name) };
  }
}

const ignoreAbort = () => {};
