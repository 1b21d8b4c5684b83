import { backoffDelay, type Backoff } from './backoff.js';
import { pause } from './clock.js';
import { readDetails } from './details.js';
import { abortError } from './errors.js';
import { applyPolicy, type FailurePolicy, type Verdict } from './policy.js';
import { awaitPrerequisites, type Prerequisite } from './prerequisite.js';
import { Readiness } from './readiness.js';
import type { ComponentReporter, ComponentState } from './reporter.js';
import type { Runnable, RunnableOptions } from './runnable.js';
import type { Scope } from './scope.js';
import { linkSignals, onAbort } from './signals.js';
import { trackComponent, type Telemetry } from './telemetry.js';
import { describeError, isAbortOf, toError } from './thrown.js';

/** Short enough that whatever was missing is in use within five seconds of its arrival. */
export const RETRY_BACKOFF: Backoff = { initialMs: 100, maxMs: 4_000, jitter: 0.25 };
/** After running well for this long, a runnable's next failure counts as its first. */
const STABLE_MS = 60_000;

/** What one instance of a runnable is given, such as the one for a term. */
interface Run<Context> {
  readonly scope: Scope;
  readonly context: Context;
  markStarted(): void;
}

type State =
  /** It waits for what it needs, for its next attempt, or to call `ready()`. */
  | { readonly type: 'idle' | 'starting' }
  /** `trouble` is what it passed to `degraded()`. */
  | { readonly type: 'ready' | 'paused'; readonly since: number; readonly trouble?: Error }
  /** For good: no later instance runs. */
  | { readonly type: 'failed' };

type Options = RunnableOptions & { readonly onFailure: FailurePolicy; readonly needs: readonly Prerequisite[] };

/** A runnable as it was declared. It keeps each of its instances running under its failure policy. */
export class Supervisor<Context> {
  readonly name: string;
  readonly background: boolean;
  readonly #runnable: Runnable<Context>;
  readonly #options: Options;
  readonly #telemetry: Telemetry;
  readonly #reporter: ComponentReporter;
  readonly #readiness = new Readiness();
  #state: State = { type: 'idle' };
  /** Failures in a row, of the current instance. */
  #failures = 0;

  constructor(runnable: Runnable<Context>, options: Options, telemetry: Telemetry) {
    this.name = runnable.name;
    this.background = runnable.background ?? false;
    this.#runnable = runnable;
    this.#options = options;
    this.#telemetry = telemetry;
    this.#reporter = trackComponent(telemetry, {
      name: runnable.name,
      kind: runnable.kind ?? 'runnable',
      critical: options.critical,
      details: runnable.details?.bind(runnable),
      explain: runnable.explain?.bind(runnable),
    });
  }

  readonly whenReady: Prerequisite['whenReady'] = (signal, onSetback) => this.#readiness.whenReady(signal, onSetback);

  dependsOn(other: Supervisor<Context>): boolean {
    return this.#options.needs.some(({ whenReady }) => whenReady === other.whenReady);
  }

  /** Says why it is not running, and makes its dependents wait for the next instance. One that has failed stays failed. */
  rest(state: 'standby' | 'stopped'): void {
    if (this.#state.type !== 'idle') return;
    this.#readiness.reset();
    this.#reporter.set({ state });
  }

  /** The life of one instance. It resolves when the runnable has returned, however long that takes. */
  async supervise(run: Run<Context>, leaving: AbortSignal): Promise<void> {
    if (this.#hasFailed()) return;
    const { signal, unlink } = linkSignals(leaving, run.scope.overrun);
    let settled = () => {};
    const unlisten = onAbort(leaving, () => {
      settled = run.scope.busy(this.describe);
      if (!this.#hasFailed()) this.#reporter.set({ state: 'stopping' });
    });
    this.#failures = 0;
    this.#state = { type: 'starting' };
    this.#readiness.reset();
    this.#reporter.set({ state: 'starting' });
    while (!signal.aborted) {
      const verdict = await this.#tryOnce(run, signal);
      if (verdict) this.#record(run, verdict);
      if (verdict?.action !== 'retry') break;
      await pause(backoffDelay(RETRY_BACKOFF, ++this.#failures), signal, this.#telemetry.clock);
    }
    for (const undo of [unlink, unlisten, settled]) undo();
    if (this.#hasFailed()) return;
    this.#state = { type: 'idle' };
    this.#reporter.set({ state: 'stopped' });
  }

  /** Returns nothing if it cannot pause, and so has to be stopped. */
  pause(resumed: AbortSignal): Promise<void> | undefined {
    if (this.#state.type !== 'ready' || !this.#runnable.pause) return undefined;
    this.#enter({ ...this.#state, type: 'paused' });
    onAbort(resumed, () => this.#state.type === 'paused' && this.#enter({ ...this.#state, type: 'ready' }));
    return this.#runnable.pause(resumed);
  }

  /** For when it has been removed, and its last instance has ended. */
  release(): void {
    this.#readiness.giveUp(new Error(`${this.name} has been removed`));
    this.#reporter.remove();
    this.#runnable.release?.();
  }

  readonly describe = (): string => {
    try {
      const { active = [] } = readDetails(() => this.#runnable.details?.() ?? {});
      const keys = active.map(({ key }) => key);
      return keys.length > 0 ? `${this.name} (working on ${keys.join(', ')})` : this.name;
    } catch {
      // This is called from timers, where a throw would end the process. The status shows the error.
      return this.name;
    }
  };

  /** Resolves with nothing when the runnable ended as it should. */
  async #tryOnce(run: Run<Context>, draining: AbortSignal): Promise<Verdict | undefined> {
    const { clock, log } = this.#telemetry;
    const { needs, onFailure: policy, once = this.#runnable.once } = this.#options;
    const { overrun } = run.scope;
    const { signal, abort } = linkSignals(draining);
    const ready = () => {
      if (signal.aborted || this.#state.type !== 'starting') return;
      this.#enter({ type: 'ready', since: clock.now() });
      this.#readiness.ready();
      run.markStarted();
    };
    const degraded = (error?: Error) => {
      if (signal.aborted || !('since' in this.#state)) return;
      this.#enter({ ...this.#state, trouble: error === undefined ? undefined : toError(error) });
    };

    try {
      const unmet = await awaitPrerequisites(needs, signal, {
        component: this.name,
        policy,
        attempt: this.#failures + 1,
        onSetback: (error, verdict) =>
          verdict ? this.#record(run, verdict) : this.#reporter.set({ state: 'retrying', error }),
      });
      if (unmet) return unmet;
      signal.throwIfAborted();
      const own = { signal, overrun, ready, degraded, log: log.child({ component: this.name }) };
      await this.#runnable.run({ ...run.context, ...own });
      if (!signal.aborted && !once) throw new Error('it returned before it was told to stop');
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
      if ('since' in this.#state && clock.now() - this.#state.since >= STABLE_MS) this.#failures = 0;
      return applyPolicy(policy, { component: this.name, error, attempt: this.#failures + 1 });
    } finally {
      abort(abortError(`${this.name} has ended`));
    }
  }

  #enter(state: Extract<State, { since: number }>): void {
    const { type, trouble } = (this.#state = state);
    const working: ComponentState = trouble ? { state: 'degraded', error: trouble } : { state: 'running' };
    this.#reporter.set(type === 'paused' ? { state: 'standby' } : working);
  }

  #record(run: Run<Context>, verdict: Verdict): void {
    const { error } = verdict;
    if (verdict.action === 'retry') {
      this.#state = { type: 'starting' };
      this.#reporter.set({ state: 'retrying', error });
      this.#readiness.reset();
      // A runnable has no start-up deadline, so a dependent that must not fail has nothing to be patient for.
      this.#readiness.setback({ error, attempt: this.#failures + 1, overdue: true });
    } else {
      this.#state = { type: 'failed' };
      this.#reporter.set({ state: 'failed', error });
      this.#readiness.giveUp(new Error(`${this.name} has failed: ${describeError(error)}`, { cause: error }));
    }
    run.scope.report(verdict);
    run.markStarted();
  }

  #hasFailed(): boolean {
    return this.#state.type === 'failed';
  }
}
