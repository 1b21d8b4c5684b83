import { MAX_TIMER_MS } from './clock.js';
import { defer } from './deferred.js';
import { abortError, ComponentError, StartError, StopError, type Failure } from './errors.js';
import { checkOptions, option } from './options.js';
import type { Verdict } from './policy.js';
import type { Scope } from './scope.js';
import { SHUTDOWN_GRACE_MS, ShutdownBudget, type StopScope } from './shutdown.js';
import { abortable, whenAborted } from './signals.js';
import { resolveTelemetry, type Telemetry } from './telemetry.js';
import { toError } from './thrown.js';

export interface ServiceOptions {
  readonly name: string;
  /** The start-up sequence, top to bottom. It must give up when the scope's signal aborts. */
  start(scope: Scope): Promise<void>;
  /** The stop sequence. It runs once, however far `start` got, and even if that was never called. */
  stop(scope: StopScope): Promise<void>;
  /** Called at the moment that the stop is asked for, before any signal aborts. */
  onStopping?(): void;
  /** Sees every failure of a start together. Return `'fail'`, or throw, to fail a start that would have gone on. */
  onStartFailures?(failures: readonly Failure[]): 'fail' | 'continue' | void | Promise<'fail' | 'continue' | void>;
  /** Bounds the whole stop. @defaultValue 25_000 */
  readonly shutdownGraceMs?: number;
  readonly telemetry?: Partial<Telemetry>;
}

export interface Service extends AsyncDisposable {
  /** Resolves when it is up. Rejects with a `StartError`, or an `AbortError` if stopped first, once nothing runs. */
  start(): Promise<void>;
  /** Resolves when everything has stopped. Safe to call twice, and in any phase. Rejects with a `StopError`. */
  stop(): Promise<void>;
  /** `start()`, then `done`, stopping on SIGTERM or SIGINT. A second signal cuts the drain short. */
  run(): Promise<void>;
  /** Resolves after a clean stop, and rejects with the cause of any other. */
  readonly done: Promise<void>;
}

const ignore = () => {};

/** Gives a start sequence and a stop sequence one life: started at most once, and always stopped. */
export function createService(options: ServiceOptions): Service {
  checkOptions('createService', options, {
    name: option.required(option.text),
    start: option.required(option.function),
    stop: option.required(option.function),
    onStopping: option.function,
    onStartFailures: option.function,
    shutdownGraceMs: option.duration,
    telemetry: option.object,
  });
  const { name, shutdownGraceMs = SHUTDOWN_GRACE_MS } = options;
  const { log, status, clock, tracer } = resolveTelemetry(options.telemetry);
  const budget = new ShutdownBudget(shutdownGraceMs, clock);
  const stopping = new AbortController();
  const [started, stopped, done] = [defer(), defer(), defer()];
  const startFailures = new Map<string, Failure>();
  const fatal: Failure[] = [];
  let phase: 'new' | 'starting' | 'up' = 'new';
  /** What began the stop. */
  let stoppedBy: 'request' | 'failure' | undefined;
  let stopCalled = false;
  stopped.promise.catch(ignore);

  const scope: Scope = {
    signal: stopping.signal,
    overrun: budget.overrun,
    busy: (describe) => budget.busy(describe),
    report({ component, error, action }: Verdict) {
      if (phase === 'starting') startFailures.set(component, { component, error });
      if (action !== 'fail') return;
      if (!fatal.some((failure) => failure.component === component)) fatal.push({ component, error });
      beginStop('failure');
    },
  };

  function beginStop(cause: 'request' | 'failure'): void {
    // Not the signal: whoever hears of the new state may call stop() before that has aborted.
    if (stoppedBy) return;
    stoppedBy = cause;
    budget.begin();
    options.onStopping?.();
    status.service({ state: 'stopping' });
    stopping.abort(abortError(`${name} is stopping`));
  }

  async function startUp(): Promise<void> {
    try {
      await tracer.trace(
        'start',
        () => ({ name }),
        async () => options.start(scope),
      );
    } catch (thrown) {
      if (!stopping.signal.aborted) scope.report({ component: name, error: toError(thrown), action: 'fail' });
    }
    if (startFailures.size > 0 && (stoppedBy === 'failure' || !stopping.signal.aborted)) await judgeStart();
    if (stopping.signal.aborted) return;
    phase = 'up';
    status.service({ state: 'running' });
    log.info(`${name} has started`);
    started.resolve();
  }

  async function judgeStart(): Promise<void> {
    const failures = [...startFailures.values()];
    try {
      const answer = await abortable(Promise.resolve(options.onStartFailures?.(failures)), budget.overrun);
      if (answer === 'fail') failures.forEach((failure) => scope.report({ ...failure, action: 'fail' }));
    } catch (thrown) {
      scope.report({ component: 'onStartFailures', error: toError(thrown), action: 'fail' });
    }
  }

  async function live(): Promise<void> {
    // Waiting on a signal holds no handle, so Node could otherwise exit under a running service, with no stop at all.
    const keepAlive = setInterval(ignore, MAX_TIMER_MS);
    status.service({ state: 'starting' });
    // Not at once: the sequence may call stop(), which must find this life under way.
    await shutDown(Promise.resolve().then(startUp));
    clearInterval(keepAlive);
    conclude();
  }

  async function shutDown(startingUp: Promise<void>): Promise<void> {
    await whenAborted(stopping.signal);
    const stopScope = budget.scope(scope);
    await stopScope.finish('start-up', startingUp);
    const sequence = Promise.resolve(stopScope)
      .then((given) => options.stop(given))
      .then(ignore, (thrown) => scope.report({ component: name, error: toError(thrown), action: 'fail' }));
    await budget.bound(name, sequence);
  }

  function causeOfStop(): Error | undefined {
    if (stoppedBy !== 'failure') return undefined;
    if (phase === 'up') return new ComponentError(fatal[0]!);
    const others = [...startFailures.values()].filter(({ component }) => !fatal.some((f) => f.component === component));
    return new StartError(name, [...fatal, ...others]);
  }

  function conclude(): void {
    budget.end();
    const cause = causeOfStop();
    const failures = cause ? [] : fatal;
    const unclean = budget.unsettled.length + failures.length > 0;
    const stopError = unclean ? new StopError(name, budget.unsettled, failures) : undefined;
    const error = cause ?? stopError;
    status.service(error ? { state: 'failed', error } : { state: 'stopped' });
    if (cause && stopError) log.error({ err: stopError }, `${name} did not stop cleanly`);
    if (!error && phase !== 'new') log.info(`${name} has stopped`);

    if (phase === 'starting') started.reject(cause ?? stopping.signal.reason);
    if (stopError) stopped.reject(stopError);
    else stopped.resolve();
    // A failure that nobody else hears of is left to crash the process, unless `done` is awaited.
    if ((cause && phase === 'starting') || (!cause && stopCalled)) done.promise.catch(ignore);
    if (error) done.reject(error);
    else done.resolve();
  }

  function start(): Promise<void> {
    if (phase === 'new') {
      if (stoppedBy) return Promise.reject(abortError(`${name} was stopped before it started`));
      phase = 'starting';
      void live();
    } else if (phase === 'up' && stopping.signal.aborted) {
      return Promise.reject(new Error(`${name} has been stopped, and cannot start again: create a new one`));
    }
    return started.promise;
  }

  function stop(): Promise<void> {
    const neverStarted = phase === 'new' && !stopCalled;
    stopCalled = true;
    beginStop('request');
    if (neverStarted) void shutDown(Promise.resolve()).then(conclude);
    return stopped.promise.then();
  }

  async function run(): Promise<void> {
    let signals = 0;
    const onSignal = (signal: NodeJS.Signals) => {
      log.info({ signal }, signals === 0 ? `${name} is stopping` : 'cutting the drain short');
      if (signals++ === 0) beginStop('request');
      else budget.endDrain();
    };
    process.on('SIGTERM', onSignal).on('SIGINT', onSignal);
    try {
      // Whatever fails the start also rejects `done`.
      start().catch(ignore);
      await done.promise;
    } finally {
      process.off('SIGTERM', onSignal).off('SIGINT', onSignal);
    }
  }

  return { start, stop, run, done: done.promise, [Symbol.asyncDispose]: stop };
}
