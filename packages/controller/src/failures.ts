import { InvalidObjectError } from '@keelson/cache';
import { ApiError, ConflictError, ConnectionError, type Resource } from '@keelson/client';
import { withoutSecrets } from '@keelson/client/internal';
import type { Clock, Logger } from '@keelson/lifecycle';
import { createLogLimit, describeError } from '@keelson/lifecycle/internal';
import { NotOwnedError } from './apply/adoption.js';
import { ApplyEachError, PruneRefusedError } from './pass-children.js';
import type { RunningPass, Step } from './pass-scope.js';
import { StatusError } from './status/endpoint.js';

export class PassTimeoutError extends Error {
  override readonly name = 'TimeoutError';
  readonly reason = 'ReconcileTimeout';
}

export interface FailuresOptions {
  readonly resource: Resource;
  readonly clock: Clock;
  /** Tells the object's owner, who may not be allowed to read the operator's log. */
  warnOwner(key: string, reason: string, note: string): void;
}

interface Failure {
  attempts: number;
  /** Absent while every attempt was a quiet one. */
  message?: string;
  /** No retry will come. */
  givenUp?: boolean;
  warned?: { readonly step: Step; readonly at: number };
}

const MAX_LISTED = 20;
/** A failure that the first retries mend is not worth an Event. */
const ATTEMPTS_BEFORE_EVENT = 3;
const EVENT_PERIOD_MS = 300_000;
const AUTHORS_STEPS: readonly Step[] = ['reconcile', 'cleanup', 'onDeleted'];
/** These quote no value, whereas an author's error may quote anything. */
const OWN_ERRORS = [
  ApiError,
  ApplyEachError,
  ConnectionError,
  InvalidObjectError,
  NotOwnedError,
  PassTimeoutError,
  PruneRefusedError,
  StatusError,
];
const isOwn = (error: Error) => OWN_ERRORS.some((own) => error instanceof own);

/** What whoever can read the object may learn of a failure. */
export const describeForOwner = (step: Step, error: Error) =>
  `${step} failed: ${isOwn(error) || step === 'validation' ? error.message : "the operator's log has the cause"}`;

export const isStaleVersion = (error: Error) => error instanceof ConflictError && !error.details?.causes?.length;

/** The keys whose last pass failed. It reports each in the log, the status and an Event, at a bounded rate. */
export class Failures {
  readonly #byKey = new Map<string, Failure>();
  readonly #options: FailuresOptions;
  readonly #logLimit: ReturnType<typeof createLogLimit>;

  constructor(options: FailuresOptions) {
    this.#options = options;
    this.#logLimit = createLogLimit(options.clock);
  }

  /** Returns how many attempts in a row have failed. */
  count(key: string): number {
    const failure = this.#byKey.get(key) ?? { attempts: 0 };
    this.#byKey.set(key, failure);
    return ++failure.attempts;
  }

  /** Reports the attempt that was last counted. `lasting` says that no quick retry is going to mend it. */
  report(key: string, error: Error, { step, log }: RunningPass, { lasting }: { readonly lasting: boolean }): void {
    const { resource, clock, warnOwner } = this.#options;
    const failure = this.#byKey.get(key)!;
    const err = isOwn(error) || !AUTHORS_STEPS.includes(step) ? error : withoutSecrets(error, resource);
    const message = describeError(err);
    this.#log(log, failure, step, err, message);
    failure.message = message;

    const wasWarned = failure.warned?.step === step && clock.now() - failure.warned.at < EVENT_PERIOD_MS;
    // An invalid object has an Event of its own.
    if (wasWarned || step === 'validation' || (!lasting && failure.attempts < ATTEMPTS_BEFORE_EVENT)) return;
    failure.warned = { step, at: clock.now() };
    warnOwner(key, 'ReconcileFailed', describeForOwner(step, error));
  }

  /** Says whether the attempt that was last counted is the last. */
  giveUp(key: string, givenUp: boolean): void {
    this.#byKey.get(key)!.givenUp = givenUp;
  }

  of(key: string): Readonly<Failure> | undefined {
    return this.#byKey.get(key);
  }

  totals(): { failing: number; givenUp: number } {
    const totals = { failing: 0, givenUp: 0 };
    for (const { message, givenUp } of this.#byKey.values()) {
      if (message !== undefined) totals.failing++;
      if (givenUp) totals.givenUp++;
    }
    return totals;
  }

  clear(key: string): void {
    this.#byKey.delete(key);
  }

  keys(): Iterable<string> {
    return this.#byKey.keys();
  }

  list(): { key: string; attempts: number; message: string }[] {
    const failing = [];
    for (const [key, { attempts, message }] of this.#byKey) {
      if (message !== undefined && failing.push({ key, attempts, message }) === MAX_LISTED) break;
    }
    return failing;
  }

  /** The same failure again is logged at attempts 8, 16, 32 and so on. */
  #log(log: Logger, { attempts, message: last }: Failure, step: Step, err: Error, message: string): void {
    const isNews = message !== last || (attempts >= 8 && Number.isInteger(Math.log2(attempts)));
    const fields = isNews && this.#logLimit();
    if (fields) log.error({ ...fields, err, attempts }, `${step} failed`);
  }
}
