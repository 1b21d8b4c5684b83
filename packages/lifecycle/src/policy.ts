import type { Failure } from './errors.js';
import { describeError, refusePromise } from './thrown.js';

/** `'fail'` stops everything, `'retry'` tries again with back-off for ever, and `'continue'` leaves it failed. */
export type FailureAction = 'fail' | 'retry' | 'continue';

export interface FailedAttempt extends Failure {
  /** Counted from 1. */
  readonly attempt: number;
}

export type FailurePolicy = FailureAction | ((failure: FailedAttempt) => FailureAction);

export interface Verdict extends Failure {
  readonly action: FailureAction;
}

/** A policy that throws, or answers with anything else, is itself a fatal failure. */
export function applyPolicy(policy: FailurePolicy, failure: FailedAttempt): Verdict {
  const { component, error } = failure;
  try {
    const action = typeof policy === 'function' ? refusePromise('it', policy(failure)) : policy;
    if (action === 'fail' || action === 'retry' || action === 'continue') return { component, error, action };
    throw new TypeError(`it returned ${String(action)}, not 'fail', 'retry' or 'continue'`);
  } catch (thrown) {
    const message = `${describeError(error)} (and onFailure failed too: ${describeError(thrown)})`;
    return { component, error: new Error(message, { cause: error }), action: 'fail' };
  }
}
