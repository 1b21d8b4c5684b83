import { ConflictError } from '@keelson/client';
import { createPacer } from '@keelson/client/internal';
import type { Clock, ComponentDetails, Logger } from '@keelson/lifecycle';
import { defer, LazySignal, toError, type Deferred } from '@keelson/lifecycle/internal';
import { PassTimeoutError, type Failures } from './failures.js';
import type { ControllerMetrics } from './metrics.js';
import { createPassLog } from './pass-log.js';
import { PASS_ENDED, type RunningPass } from './pass-scope.js';
import { createWorkQueue, type Priority, type WorkQueue } from './queue.js';
import { isTerminal, type Requeue } from './result.js';
import { Retries } from './retries.js';

export interface WorkersOptions {
  readonly concurrency: number;
  readonly timeoutMs: number;
  /** Cuts off the passes in progress. */
  readonly overrun: AbortSignal;
  readonly metrics: ControllerMetrics;
  readonly clock: Clock;
  readonly log: Logger;
  readonly failures: Failures;
  /** Called with an error while the latest pass of some key has timed out, and with nothing once none has. */
  degraded(error?: Error): void;
  work(key: string, pass: RunningPass): Promise<Requeue | undefined>;
}

interface Active {
  readonly startedAt: number;
  /** There before the pass begins, since a pass can set off the drain before its first `await`. */
  readonly settled: Deferred;
  overdue: boolean;
}

/** A stale version is an everyday event, and only becomes a failure when it keeps happening. */
const QUIET_CONFLICTS = 5;
const MAX_LISTED = 20;

/** Takes keys from the queue, runs a pass for each, and decides when it is next due. */
export class Workers {
  readonly queue: WorkQueue;
  readonly #options: WorkersOptions;
  readonly #active = new Map<string, Active>();
  readonly #retries: Retries;
  readonly #timedOut = new Map<string, Error>();
  /** One for all passes, as a stack trace for each would cost more than many a pass does. */
  readonly #passEnded = new Error(PASS_ENDED);
  readonly #pacer = createPacer();
  /** Follows the overrun, for all passes at once. */
  readonly #overrun: LazySignal;
  #freeSlots: number;
  #dispatching = false;
  #draining = false;

  constructor(options: WorkersOptions) {
    this.#options = options;
    this.#overrun = new LazySignal([options.overrun]);
    this.#freeSlots = options.concurrency;
    this.#retries = new Retries(options.clock, (key) => this.add(key));
    this.queue = createWorkQueue(options.clock, () => {
      options.metrics.adds.inc();
      this.#wake();
    });
  }

  add(key: string, priority?: Priority): void {
    if (!this.#draining) this.queue.add(key, priority);
  }

  /** Starts no more passes from this moment, and resolves when those in progress have settled. */
  async drain(): Promise<void> {
    this.#draining = true;
    this.queue.clear();
    this.#retries.clear();
    await Promise.all([...this.#active.values()].map(({ settled }) => settled.promise));
    this.#overrun.unlink();
  }

  runningMs(): number[] {
    return [...this.#active.values()].map(({ startedAt }) => this.#options.clock.now() - startedAt);
  }

  details(): ComponentDetails {
    const now = this.#options.clock.now();
    const active = [...this.#active]
      .slice(0, MAX_LISTED)
      .map(([key, { startedAt, overdue }]) => ({ key, runningMs: Math.round(now - startedAt), overdue }));
    return { queueDepth: this.queue.depth(), active, failing: this.#options.failures.list() };
  }

  #wake(): void {
    if (this.#dispatching || this.#freeSlots === 0) return;
    this.#dispatching = true;
    void this.#dispatch();
  }

  async #dispatch(): Promise<void> {
    // Never inside the informer's handler; and passes that wait for nothing must not keep the event loop to themselves.
    await (this.#pacer.due() ? this.#pacer.rest() : Promise.resolve());
    this.#dispatching = false;
    for (let next; this.#freeSlots > 0 && !this.#draining && (next = this.queue.take());) {
      const active: Active = { startedAt: this.#options.clock.now(), settled: defer(), overdue: false };
      this.#options.metrics.waited.observe(next.waitedMs / 1_000);
      this.#freeSlots--;
      this.#active.set(next.key, active);
      void this.#pass(next.key, active);
    }
  }

  async #pass(key: string, active: Active): Promise<void> {
    const { timeoutMs, metrics, clock, failures, work } = this.#options;
    const cutOff = new LazySignal();
    const pass: RunningPass = { cutOff, log: createPassLog(this.#options.log, key), step: 'reading from the server' };
    this.#retries.suspend(key);
    const cancelTimeout = clock.setTimer(timeoutMs, () => this.#timeOut(key, active, pass));
    const unlisten = this.#overrun.onAbort(() => {
      cancelTimeout();
      cutOff.abort(this.#overrun.reason);
    });
    try {
      const requeue = await work(key, pass);
      cutOff.throwIfAborted();
      failures.clear(key);
      this.#retries.forget(key, { succeeded: true });
      metrics.results[requeue ? 'requeueAfter' : 'success'].inc();
      if (requeue && !this.#draining) this.queue.addAfter(key, requeue.requeueAfterMs);
    } catch (thrown) {
      if (!this.#overrun.aborted) this.#retry(key, toError(thrown), active, pass);
    }
    cancelTimeout();
    unlisten();
    cutOff.abort(this.#passEnded);
    const seconds = (clock.now() - active.startedAt) / 1_000;
    metrics.time.observe(seconds);
    metrics.worked.observe(seconds);
    this.#active.delete(key);
    if (!active.overdue) this.#freeSlots++;
    if (!active.overdue && this.#timedOut.delete(key)) this.#showTimeouts();
    this.queue.done(key);
    active.settled.resolve();
    this.#wake();
  }

  /** A pass that ignores its signal keeps its key, so that the key never runs twice at once, but gives up its slot. */
  #timeOut(key: string, active: Active, pass: RunningPass): void {
    const { timeoutMs, metrics, failures } = this.#options;
    const error = new PassTimeoutError(`the reconcile of ${key} timed out after ${timeoutMs} ms`);
    pass.cutOff.abort(error);
    metrics.timeouts.inc();
    failures.count(key);
    failures.report(key, error, pass, { lasting: true });
    this.#timedOut.set(key, error);
    this.#showTimeouts();
    active.overdue = true;
    this.#freeSlots++;
    this.#wake();
  }

  #showTimeouts(): void {
    const [oldest] = this.#timedOut.values();
    this.#options.degraded(oldest);
  }

  /** A pass that timed out has been reported, and is retried whatever it throws: it was never let finish. */
  #retry(key: string, error: Error, { overdue }: Active, pass: RunningPass): void {
    const { metrics, failures } = this.#options;
    const terminal = !overdue && isTerminal(error);
    const stale = error instanceof ConflictError && !error.details?.causes?.length;
    if (!overdue && failures.count(key) <= QUIET_CONFLICTS && stale) {
      metrics.results.requeue.inc();
    } else {
      if (!overdue) failures.report(key, error, pass, { lasting: terminal });
      metrics.results.error.inc();
      metrics.errors.inc();
    }
    (terminal ? metrics.terminalErrors : metrics.retries).inc();
    if (terminal) this.#retries.forget(key, { succeeded: false });
    else if (!this.#draining) this.#retries.schedule(key);
  }
}
