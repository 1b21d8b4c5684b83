import { createPacer } from '@keelson/client/internal';
import { AsyncResource } from 'node:async_hooks';
import { onAbort, type Clock, type ComponentDetails, type Logger, type Tracer } from '@keelson/lifecycle';
import { defer, toError, type Backoff, type Deferred } from '@keelson/lifecycle/internal';
import { isStaleVersion, PassTimeoutError, type Failures } from './failures.js';
import type { ControllerMetrics } from './metrics.js';
import { namespaceOf, type Admission } from './namespace-gate.js';
import { createPassLog } from './pass-log.js';
import { PASS_ENDED, type RunningPass } from './pass-scope.js';
import { createWorkQueue, type Priority, type WorkQueue } from './queue.js';
import { Causes, describeCause, type Cause } from './reasons.js';
import { isTerminal, retryAfterOf, type Requeue } from './result.js';
import { Retries } from './retries.js';
import type { WorkState } from './story.js';
import type { Slots } from './slots.js';
import { failureOf, toRecord, type History } from './history.js';
import type { HotLoops } from './hot-loops.js';

export interface WorkersOptions {
  /** The controller's. */
  readonly name: string;
  readonly tracer: Tracer;
  /** These two are the controller's, and outlast one run. */
  readonly slots: Slots;
  readonly history: History;
  readonly timeoutMs: number;
  readonly backoff?: Partial<Backoff>;
  /** Cuts off the passes in progress. */
  readonly overrun: AbortSignal;
  readonly metrics: ControllerMetrics;
  readonly clock: Clock;
  readonly log: Logger;
  readonly failures: Failures;
  readonly hotLoops: HotLoops;
  /** Called with an error while the latest pass of some key has timed out, and with nothing once none has. */
  degraded(error?: Error): void;
  /** Asked as each key comes up. One that waits comes up again after `release` of its namespace. */
  admit(key: string): Admission;
  /** For how long the key has yet to wait out a `RetryAfterError`. */
  throttledMs(key: string): number;
  work(key: string, pass: RunningPass): Promise<Requeue | undefined>;
}

interface Active {
  readonly startedAt: number;
  readonly cutOff: AbortController;
  readonly cancelTimeout: () => void;
  readonly pass: RunningPass;
  /** There before the pass begins, since a pass can set off the drain before its first `await`. */
  readonly settled: Deferred;
  overdue: boolean;
}

function cutOffPass({ cutOff, cancelTimeout }: Active, reason: unknown): void {
  cancelTimeout();
  cutOff.abort(reason);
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
  readonly #causes = new Causes();
  /** Passes run in the async context in which the controller started, and not in that of whoever queued their key. */
  readonly #context = new AsyncResource('KeelsonController');
  readonly #timedOut = new Map<string, Error>();
  /** One for all passes, as a stack trace for each would cost more than many a pass does. */
  readonly #passEnded = new Error(PASS_ENDED);
  readonly #pacer = createPacer();
  /** Keys that wait for their namespace. The queue counts them as taken, and so still holds each only once. */
  readonly #held = new Map<string | undefined, string[]>();
  readonly #unlisten: () => void;
  #state: 'working' | 'paused' | 'draining' = 'working';
  #isWoken = false;

  constructor(options: WorkersOptions) {
    const { overrun } = options;
    this.#options = options;
    this.#unlisten = onAbort(overrun, () => this.#active.forEach((active) => cutOffPass(active, overrun.reason)));
    this.#retries = new Retries(options.clock, (key, priority) => this.add(key, 'retry', priority), options.backoff);
    this.queue = createWorkQueue(options.clock, () => {
      options.metrics.adds.inc();
      this.#wake();
    });
  }

  add(key: string, cause: Cause = 'change', priority?: Priority): void {
    if (this.#state === 'draining') return;
    this.#causes.add(key, cause);
    this.queue.add(key, priority);
  }

  /** Lets the keys that waited for a namespace come up again. */
  release(namespace: string | undefined): void {
    const keys = this.#held.get(namespace) ?? [];
    this.#held.delete(namespace);
    for (const key of keys) this.queue.done(key);
  }

  /** Resolves when the passes that are now in progress have settled: those in a namespace, or all. */
  async settled(namespace?: string): Promise<void> {
    const passes = [...this.#active].filter(([key]) => !namespace || (namespaceOf(key) ?? namespace) === namespace);
    await Promise.all(passes.map(([, { settled }]) => settled.promise));
  }

  /** Starts no passes until `resumed` aborts. Keys are still queued. */
  pause(resumed: AbortSignal): Promise<void> {
    if (this.#state === 'working') this.#state = 'paused';
    onAbort(resumed, () => {
      if (this.#state === 'paused') this.#state = 'working';
      this.#wake();
    });
    return this.settled();
  }

  /** Starts no more passes from this moment, and resolves when those in progress have settled. */
  async drain(): Promise<void> {
    this.#state = 'draining';
    this.queue.clear();
    this.#causes.clear();
    this.#held.clear();
    this.#retries.clear();
    await this.settled();
    this.#options.slots.withdraw(this.#wake);
    this.#unlisten();
  }

  runningMs(): number[] {
    return [...this.#active.values()].map(({ startedAt }) => this.#options.clock.now() - startedAt);
  }

  details(): ComponentDetails {
    const now = this.#options.clock.now();
    const active = [...this.#active]
      .slice(0, MAX_LISTED)
      .map(([key, { startedAt, overdue }]) => ({ key, runningMs: Math.round(now - startedAt), overdue }));
    const queueDepth = [...this.#held.values()].reduce((sum, keys) => sum + keys.length, this.queue.depth());
    const { failures } = this.#options;
    const { failing: failingKeys, givenUp: givenUpKeys } = failures.totals();
    return {
      queueDepth,
      active,
      failing: failures.list(),
      ...(failingKeys > 0 && { failingKeys, givenUpKeys }),
      ...this.#next(),
    };
  }

  explain(key: string): WorkState {
    const { failures, hotLoops, clock } = this.#options;
    const [active, failure] = [this.#active.get(key), failures.of(key)];
    const passes = this.#options.history.of(key).map(toRecord);
    const known = { ...this.#next(key), attempts: failure?.attempts, hotLoop: hotLoops.all.get(key), passes };
    if (active)
      return {
        ...known,
        state: 'running',
        message: `${active.pass.step}, for ${Math.round(clock.now() - active.startedAt)} ms`,
      };
    const throttledMs = Math.ceil(this.#options.throttledMs(key));
    if (throttledMs > 0)
      return { ...known, state: 'backing-off', message: `a service has asked for a pause, of ${throttledMs} ms more` };
    if (this.queue.has(key) || known.hotLoop) return { ...known, state: 'queued' };
    return { ...known, state: failure && (failure.givenUp ? 'given-up' : 'backing-off'), message: passes[0]?.error };
  }

  #next(key?: string): { nextPassInMs?: number } {
    const dueAt = Math.min(this.queue.dueAt(key), this.#retries.dueAt(key));
    return dueAt === Infinity ? {} : { nextPassInMs: Math.max(0, Math.round(dueAt - this.#options.clock.now())) };
  }

  readonly #wake = (): void => {
    if (this.#isWoken || !this.#options.slots.ask(this.#wake)) return;
    this.#isWoken = true;
    void this.#context.runInAsyncScope(this.#takeKeys, this);
  };

  async #takeKeys(): Promise<void> {
    // Never inside the informer's handler; and passes that wait for nothing must not keep the event loop to themselves.
    await (this.#pacer.due() ? this.#pacer.rest() : Promise.resolve());
    this.#isWoken = false;
    const { slots } = this.#options;
    while (slots.ask(this.#wake)) {
      const next = this.#state === 'working' && this.queue.take();
      if (!next) return slots.withdraw(this.#wake);
      const admission = this.#options.admit(next.key);
      const delayMs = Math.max(this.#options.hotLoops.delayMs(next.key), this.#options.throttledMs(next.key));
      if (admission === 'run' && delayMs > 0) this.#delay(next.key, delayMs, next.priority);
      else if (admission === 'run') void this.#pass(next.key, next.waitedMs);
      else if (admission === 'wait') this.#hold(next.key, next.priority);
      else this.#drop(next.key);
    }
  }

  #delay(key: string, delayMs: number, priority: Priority): void {
    this.queue.done(key);
    this.queue.addAfter(key, delayMs, priority);
  }

  #hold(key: string, priority: Priority): void {
    const namespace = namespaceOf(key);
    this.queue.add(key, priority);
    if (!this.#held.get(namespace)?.push(key)) this.#held.set(namespace, [key]);
  }

  #drop(key: string): void {
    this.#options.failures.clear(key);
    this.#options.hotLoops.forget(key);
    this.#causes.take(key);
    this.#retries.suspend(key);
    this.#retries.forget(key, { succeeded: false });
    if (this.#timedOut.delete(key)) this.#showTimeouts();
    this.queue.done(key);
  }

  async #pass(key: string, waitedMs: number): Promise<void> {
    const { timeoutMs, overrun, metrics, clock, log, failures, hotLoops } = this.#options;
    const [controller, causes, logFields] = [new AbortController(), this.#causes.take(key), {}];
    const cutOff = controller.signal;
    const pass: RunningPass = {
      cutOff,
      causes,
      writes: [],
      log: createPassLog(log, key, causes, logFields),
      step: 'reading from the server',
    };
    const active: Active = {
      startedAt: clock.now(),
      cutOff: controller,
      cancelTimeout: clock.setTimer(timeoutMs, () => this.#timeOut(key, active)),
      pass,
      settled: defer(),
      overdue: false,
    };
    metrics.waited.observe(waitedMs / 1_000);
    this.#options.slots.take(this.#wake);
    this.#active.set(key, active);
    this.#retries.suspend(key);
    if (overrun.aborted) cutOffPass(active, overrun.reason);
    let requeue, error;
    hotLoops.begin(key);
    try {
      requeue = await this.#trace(key, pass, logFields);
      cutOff.throwIfAborted();
      failures.clear(key);
      this.#retries.forget(key, { succeeded: true });
      metrics.results[requeue ? 'requeueAfter' : 'success'].inc();
      if (requeue && this.#state !== 'draining') this.#requeue(key, requeue);
    } catch (thrown) {
      error = toError(active.overdue ? cutOff.reason : thrown);
      if (!overrun.aborted) this.#retry(key, error, active);
    }
    hotLoops.end(key, { goesOn: requeue?.requeueAfterMs === 0, lostRace: Boolean(error && isStaleVersion(error)) });
    cutOffPass(active, this.#passEnded);
    this.#record(key, active, error);
    this.#active.delete(key);
    if (!active.overdue) this.#options.slots.release();
    if (!active.overdue && this.#timedOut.delete(key)) this.#showTimeouts();
    this.queue.done(key);
    active.settled.resolve();
  }

  #trace(key: string, pass: RunningPass, logFields: Record<string, string>): Promise<Requeue | undefined> {
    const { name, tracer, work } = this.#options;
    const attributes = { key, reasons: pass.causes.map(describeCause), step: pass.step };
    return tracer.trace(
      'reconcile',
      () => ({ name, attributes, logFields }),
      () => work(key, pass).finally(() => (attributes.step = pass.step)),
    );
  }

  /** With no delay, it is the next step of a change. With one, it is a poll. */
  #requeue(key: string, { requeueAfterMs }: Requeue): void {
    this.queue.addAfter(key, requeueAfterMs, requeueAfterMs > 0 ? 'background' : 'changed', () => {
      this.#causes.add(key, 'timer');
      this.#options.hotLoops.interrupt(key, { isTimer: true });
    });
  }

  #record(key: string, { startedAt, pass }: Active, error: Error | undefined): void {
    const { clock, metrics, hotLoops } = this.#options;
    const { causes, writes, waitingFor } = pass;
    const durationMs = clock.now() - startedAt;
    metrics.time.observe(durationMs / 1_000);
    metrics.worked.observe(durationMs / 1_000);
    const ended = {
      endedAt: Date.now(),
      durationMs,
      causes,
      writes,
      waitingFor,
      failure: error && failureOf(pass, error),
    };
    this.#options.history.add(key, ended, { isTroubled: Boolean(error ?? waitingFor) || hotLoops.all.has(key) });
  }

  /** A pass that ignores its signal keeps its key, so that the key never runs twice at once, but gives up its slot. */
  #timeOut(key: string, active: Active): void {
    const { timeoutMs, metrics, failures } = this.#options;
    const error = new PassTimeoutError(`the reconcile of ${key} timed out after ${timeoutMs} ms`);
    active.cutOff.abort(error);
    metrics.timeouts.inc();
    failures.count(key);
    failures.report(key, error, active.pass, { lasting: true });
    this.#timedOut.set(key, error);
    this.#showTimeouts();
    active.overdue = true;
    this.#options.slots.release();
  }

  #showTimeouts(): void {
    const [oldest] = this.#timedOut.values();
    this.#options.degraded(oldest);
  }

  /** A pass that timed out has been reported, and is retried whatever it throws: it was never let finish. */
  #retry(key: string, error: Error, { overdue, pass }: Active): void {
    const { metrics, failures } = this.#options;
    const terminal = !overdue && isTerminal(error);
    if (!overdue && failures.count(key) <= QUIET_CONFLICTS && isStaleVersion(error)) {
      metrics.results.requeue.inc();
    } else {
      if (!overdue) failures.report(key, error, pass, { lasting: terminal });
      metrics.results.error.inc();
      metrics.errors.inc();
    }
    failures.giveUp(key, terminal);
    (terminal ? metrics.terminalErrors : metrics.retries).inc();
    if (terminal) this.#retries.forget(key, { succeeded: false });
    else if (this.#state !== 'draining') this.#retries.schedule(key, retryAfterOf(error)?.afterMs);
  }
}
