import { ConflictError } from '@keelson/client';
import { createPacer } from '@keelson/client/internal';
import { backoffDelay, type Backoff, type Clock, type ComponentDetails, type Logger } from '@keelson/lifecycle';
import { createLogLimit, defer, LazySignal, toError, type Deferred } from '@keelson/lifecycle/internal';
import type { ControllerMetrics } from './metrics.js';
import { createPassLog } from './pass-log.js';
import { createWorkQueue, type Priority, type WorkQueue } from './queue.js';
import { isTerminal, type Requeue } from './result.js';

export interface WorkersOptions {
  readonly concurrency: number;
  readonly timeoutMs: number;
  /** Cuts off the passes in progress. */
  readonly overrun: AbortSignal;
  readonly metrics: ControllerMetrics;
  readonly clock: Clock;
  readonly log: Logger;
  work(key: string, cutOff: LazySignal, log: Logger): Promise<Requeue | undefined>;
}

interface Active {
  readonly startedAt: number;
  /** There before the pass begins, since a pass can set off the drain before its first `await`. */
  readonly settled: Deferred;
  overdue: boolean;
}

const BACKOFF: Backoff = { initialMs: 5, maxMs: 1_000_000 };
/** A stale version is an everyday event, and only becomes a failure when it keeps happening. */
const QUIET_CONFLICTS = 5;
const MAX_LISTED = 20;

/** Takes keys from the queue, runs a pass for each, and decides when it is next due. */
export class Workers {
  readonly queue: WorkQueue;
  readonly #options: WorkersOptions;
  readonly #active = new Map<string, Active>();
  readonly #failures = new Map<string, { attempts: number; message?: string }>();
  readonly #logLimit: ReturnType<typeof createLogLimit>;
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
    this.#logLimit = createLogLimit(options.clock);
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
    const failing = [];
    for (const [key, { attempts, message }] of this.#failures) {
      if (message !== undefined && failing.push({ key, attempts, message }) === MAX_LISTED) break;
    }
    return { queueDepth: this.queue.depth(), active, failing };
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
    const { timeoutMs, metrics, clock, work } = this.#options;
    const cutOff = new LazySignal();
    const log = createPassLog(this.#options.log, key);
    // A pass that ignores its signal keeps its key, so that the key never runs twice at once, but gives up its slot.
    const cancelTimeout = clock.setTimer(timeoutMs, () => {
      cutOff.abort(new DOMException(`the reconcile of ${key} timed out after ${timeoutMs} ms`, 'TimeoutError'));
      metrics.timeouts.inc();
      this.#noteFailure(key, cutOff.reason as Error, log);
      active.overdue = true;
      this.#freeSlots++;
      this.#wake();
    });
    const unlisten = this.#overrun.onAbort(() => {
      cancelTimeout();
      cutOff.abort(this.#overrun.reason);
    });
    try {
      const requeue = await work(key, cutOff, log);
      cutOff.throwIfAborted();
      this.#failures.delete(key);
      metrics.results[requeue ? 'requeueAfter' : 'success'].inc();
      if (requeue && !this.#draining) this.queue.addAfter(key, requeue.requeueAfterMs);
    } catch (thrown) {
      if (!this.#overrun.aborted) this.#retry(key, toError(thrown), active, log);
    }
    cancelTimeout();
    unlisten();
    const seconds = (clock.now() - active.startedAt) / 1_000;
    metrics.time.observe(seconds);
    metrics.worked.observe(seconds);
    this.#active.delete(key);
    if (!active.overdue) this.#freeSlots++;
    this.queue.done(key);
    active.settled.resolve();
    this.#wake();
  }

  #retry(key: string, error: Error, { overdue }: Active, log: Logger): void {
    const { metrics } = this.#options;
    const attempts = (this.#failures.get(key)?.attempts ?? 0) + (overdue ? 0 : 1);
    const stale = error instanceof ConflictError && !error.details?.causes?.length;
    if (stale && attempts <= QUIET_CONFLICTS && !overdue) {
      this.#failures.set(key, { ...this.#failures.get(key), attempts });
      metrics.results.requeue.inc();
    } else {
      if (!overdue) this.#noteFailure(key, error, log);
      metrics.results.error.inc();
      metrics.errors.inc();
    }
    if (isTerminal(error)) return metrics.terminalErrors.inc();
    metrics.retries.inc();
    if (!this.#draining) this.queue.addAfter(key, backoffDelay(BACKOFF, attempts));
  }

  #noteFailure(key: string, err: Error, log: Logger): void {
    const last = this.#failures.get(key);
    const attempts = (last?.attempts ?? 0) + 1;
    const message = err.message.slice(0, 1_024);
    this.#failures.set(key, { attempts, message });
    // The same failure again is logged at attempts 8, 16, 32 and so on.
    const isNews = message !== last?.message || (attempts >= 8 && Number.isInteger(Math.log2(attempts)));
    const fields = isNews && this.#logLimit();
    if (fields) log.error({ ...fields, err, attempts }, 'reconcile failed');
  }
}
