import { backoffDelay, type Backoff } from './backoff.js';
import { pause } from './clock.js';
import { defer } from './deferred.js';
import { readDetails } from './details.js';
import { abortError } from './errors.js';
import { applyPolicy, type FailurePolicy, type Verdict } from './policy.js';
import { awaitPrerequisites, type Prerequisite, type Setback } from './prerequisite.js';
import { Readiness } from './readiness.js';
import type { ComponentReporter } from './reporter.js';
import type { Runnable, RunnableOptions } from './runnable.js';
import type { Launch, Scope } from './scope.js';
import { linkSignals, type LinkedSignal } from './signals.js';
import { trackComponent, type Telemetry } from './telemetry.js';
import { describeError, isAbortOf, toError } from './thrown.js';

/** Short enough that whatever was missing is in use within five seconds of its arrival. */
export const RETRY_BACKOFF: Backoff = { initialMs: 100, maxMs: 4_000, jitter: 0.25 };
/** After running well for this long, a runnable's next failure counts as its first. */
const STABLE_MS = 60_000;

interface Run<Context> {
  readonly scope: Scope;
  readonly context: Context;
  readonly drain: LinkedSignal;
  readonly markStarted: () => void;
}

/** Keeps one runnable running under its failure policy. It can be launched again after each stop. */
export class Supervisor<Context> implements Prerequisite {
  readonly name: string;
  readonly needs: readonly Prerequisite[];
  readonly #runnable: Runnable<Context>;
  readonly #policy: FailurePolicy;
  readonly #once: boolean;
  readonly #telemetry: Telemetry;
  readonly #reporter: ComponentReporter;
  readonly #readiness = new Readiness();
  #run: Run<Context> | undefined;
  #ended = Promise.resolve();
  #failed = false;
  #attempt = 0;

  constructor(
    runnable: Runnable<Context>,
    options: RunnableOptions & { onFailure: FailurePolicy },
    telemetry: Telemetry,
  ) {
    this.name = runnable.name;
    this.needs = [...(runnable.needs ?? []), ...(options.needs ?? [])];
    this.#runnable = runnable;
    this.#policy = options.onFailure;
    this.#once = options.once ?? runnable.once ?? false;
    this.#telemetry = telemetry;
    this.#reporter = trackComponent(telemetry, {
      name: runnable.name,
      kind: runnable.kind ?? 'runnable',
      critical: options.critical,
      details: runnable.details?.bind(runnable),
    });
  }

  whenReady(signal: AbortSignal, onSetback?: (setback: Setback) => void): Promise<void> {
    return this.#readiness.whenReady(signal, onSetback);
  }

  /** Says why it is not running. One that has failed for good stays failed. */
  rest(state: 'standby' | 'stopped'): void {
    if (!this.#failed && !this.#run) this.#reporter.set({ state });
  }

  launch(scope: Scope, context: Context): Launch {
    const started = defer();
    if (this.#failed) started.resolve();
    else {
      const run = { scope, context, drain: linkSignals(scope.overrun), markStarted: started.resolve };
      this.#run = run;
      this.#attempt = 0;
      this.#readiness.reset();
      this.#ended = this.#supervise(run).finally(() => {
        run.drain.unlink();
        this.#run = undefined;
        this.rest('stopped');
        started.resolve();
      });
    }
    return { started: started.promise, describe: () => this.#describe() };
  }

  /** Resolves when the runnable has returned, however long that takes. */
  async stop(): Promise<void> {
    const run = this.#run;
    if (run) {
      const settled = run.scope.busy(() => this.#describe());
      if (!this.#failed) this.#reporter.set({ state: 'stopping' });
      run.drain.abort(abortError(`${this.name} is stopping`));
      await this.#ended.finally(settled);
    }
    if (!this.#failed) this.#readiness.reset();
  }

  async #supervise(run: Run<Context>): Promise<void> {
    const { signal } = run.drain;
    this.#reporter.set({ state: 'starting' });
    while (!signal.aborted) {
      const verdict = await this.#tryOnce(run);
      if (!verdict) return;
      this.#record(run, verdict);
      if (verdict.action !== 'retry') return;
      await pause(backoffDelay(RETRY_BACKOFF, ++this.#attempt), signal, this.#telemetry.clock);
    }
  }

  /** Resolves with nothing when the runnable ended as it should. */
  async #tryOnce(run: Run<Context>): Promise<Verdict | undefined> {
    const { clock, log } = this.#telemetry;
    const { overrun } = run.scope;
    const attempt = linkSignals(run.drain.signal);
    const { signal } = attempt;
    let readyAt: number | undefined;
    const ready = () => {
      if (signal.aborted || readyAt !== undefined) return;
      readyAt = clock.now();
      this.#reporter.set({ state: 'running' });
      this.#readiness.ready();
      run.markStarted();
    };
    const degraded = (error?: Error) => {
      if (signal.aborted || readyAt === undefined) return;
      this.#reporter.set(error === undefined ? { state: 'running' } : { state: 'degraded', error: toError(error) });
    };
    try {
      const unmet = await awaitPrerequisites(this.needs, signal, {
        component: this.name,
        policy: this.#policy,
        attempt: this.#attempt + 1,
        onSetback: (error, verdict) =>
          verdict ? this.#record(run, verdict) : this.#reporter.set({ state: 'retrying', error }),
      });
      if (unmet) return unmet;
      signal.throwIfAborted();
      const own = { signal, overrun, ready, degraded, log: log.child({ component: this.name }) };
      await this.#runnable.run({ ...run.context, ...own });
      if (!signal.aborted && !this.#once) throw new Error('it returned before it was told to stop');
      ready();
      return undefined;
    } catch (thrown) {
      if (isAbortOf(signal, thrown)) return undefined;
      const error = toError(thrown);
      if (overrun.aborted) {
        // Whatever cut it off is the failure, and has been reported by whoever did.
        log.warn({ component: this.name, err: error }, `${this.name} threw after it was cut off`);
        return undefined;
      }
      if (readyAt !== undefined && clock.now() - readyAt >= STABLE_MS) this.#attempt = 0;
      return applyPolicy(this.#policy, { component: this.name, error, attempt: this.#attempt + 1 });
    } finally {
      attempt.abort(abortError(`${this.name} has ended`));
    }
  }

  #record(run: Run<Context>, verdict: Verdict): void {
    const { error } = verdict;
    this.#failed = verdict.action !== 'retry';
    this.#reporter.set({ state: this.#failed ? 'failed' : 'retrying', error });
    if (this.#failed)
      this.#readiness.giveUp(new Error(`${this.name} has failed: ${describeError(error)}`, { cause: error }));
    else {
      this.#readiness.reset();
      // A runnable has no start-up deadline, so a dependent that must not fail has nothing to be patient for.
      this.#readiness.setback({ error, attempt: this.#attempt + 1, overdue: true });
    }
    run.scope.report(verdict);
    run.markStarted();
  }

  #describe(): string {
    try {
      const { active = [] } = readDetails(() => this.#runnable.details?.() ?? {});
      const keys = active.map(({ key }) => key);
      return keys.length > 0 ? `${this.name} (working on ${keys.join(', ')})` : this.name;
    } catch {
      // This is called from timers, where a throw would end the process. The status shows the error.
      return this.name;
    }
  }
}
