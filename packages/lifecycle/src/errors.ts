import { inspect } from 'node:util';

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
    super(`${component} failed: ${error.message}`, { cause: error });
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
  return failures.map(({ component, error }) => `${component}: ${error.message}`).join('; ');
}

export function toError(thrown: unknown): Error {
  if (thrown instanceof Error) return thrown;
  return new Error(typeof thrown === 'string' ? thrown : inspect(thrown), { cause: thrown });
}

export function abortError(message: string): Error {
  return new DOMException(message, 'AbortError');
}

/** Whether work that threw this was only obeying the signal. */
export function isAbortOf(signal: AbortSignal, thrown: unknown): boolean {
  if (!signal.aborted) return false;
  return (
    thrown === signal.reason || causesOf(thrown).some((cause) => cause === signal.reason || cause.name === 'AbortError')
  );
}

/** The error and its causes, outermost first. */
export function causesOf(thrown: unknown): Error[] {
  const chain: Error[] = [];
  for (let error = thrown; error instanceof Error && !chain.includes(error); error = error.cause) chain.push(error);
  return chain;
}
