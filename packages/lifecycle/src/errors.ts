import { describeError } from './thrown.js';

export interface Failure {
  readonly component: string;
  readonly error: Error;
}

/** `start()` failed. Everything that had started has been stopped again. */
export class StartError extends Error {
  override readonly name = 'StartError';
  readonly failures: readonly Failure[];

  constructor(service: string, failures: readonly Failure[]) {
    super(`${service} could not start: ${describe(failures)}`, { cause: failures[0]?.error });
    this.failures = failures;
  }
}

/** A component whose policy is `'fail'` failed after start, and so stopped the rest. */
export class ComponentError extends Error {
  override readonly name = 'ComponentError';
  readonly component: string;

  constructor({ component, error }: Failure) {
    super(`${component} failed: ${describeError(error)}`, { cause: error });
    this.component = component;
  }
}

/** The stop was not clean: work overran the grace period, or failed on its way out. */
export class StopError extends Error {
  override readonly name = 'StopError';
  /** What was still running when the drain ran out of time. */
  readonly unsettled: readonly string[];
  readonly failures: readonly Failure[];

  constructor(service: string, unsettled: readonly string[], failures: readonly Failure[]) {
    const overran = unsettled.length > 0 && `still running when the drain ended: ${unsettled.join(', ')}`;
    super(`${service} did not stop cleanly: ${[overran, describe(failures)].filter(Boolean).join('; ')}`, {
      cause: failures[0]?.error,
    });
    this.unsettled = unsettled;
    this.failures = failures;
  }
}

function describe(failures: readonly Failure[]): string {
  return failures.map(({ component, error }) => `${component}: ${describeError(error)}`).join('; ');
}

export function abortError(message: string): Error {
  return new DOMException(message, 'AbortError');
}
