import {
  abortable,
  linkSignals,
  repeat,
  type FailurePolicy,
  type LinkedSignal,
  type Logger,
  type Prerequisite,
  type Scope,
  type Telemetry,
} from '@keelson/lifecycle';
import {
  abortError,
  awaitPrerequisites,
  isAbortOf,
  PROGRESS_LOG_MS,
  toError,
  trackComponent,
  type ComponentReporter,
  type ComponentState,
} from '@keelson/lifecycle/internal';
import { HookError } from './errors.js';
import type { Period, ValueKeeper } from './provided.js';

export interface HookContext {
  /** Aborts when the hook fails or times out, and when a stop begins or its term ends. On the way out, at the overrun. */
  readonly signal: AbortSignal;
  readonly log: Logger;
}

export interface HookOptions {
  /** A hook that overruns is abandoned: its signal aborts, and nothing waits for it. @defaultValue 60_000 */
  readonly timeoutMs?: number;
  /** Awaited before the hook runs. The wait does not count towards `timeoutMs`. */
  readonly needs?: readonly Prerequisite[];
  readonly onFailure?: FailurePolicy;
  /** Whether `/readyz` fails while it is being retried or has failed. @defaultValue false */
  readonly critical?: boolean;
}

/** Builds a hook's context. `interrupted` aborts only if the hook is cut off, never after it has passed. */
export type ContextFactory = (interrupted: AbortSignal) => { readonly term?: Period };

/**
 * Wraps each call of a handler. At a checkpoint of a term it also gets the means to say that the result is out of date, and
 * what the next run has to wait for.
 */
export type Around = (
  call: () => unknown,
  staleness?: { readonly signal: AbortSignal; onOutdated(need: Prerequisite): void },
) => unknown;

interface HookDefinition extends HookOptions {
  readonly checkpoint: string;
  readonly name: string;
  readonly onFailure: FailurePolicy;
  /** Its term is over already, so nothing would ever let go of a signal that outlasted the handler. */
  readonly afterTerm: boolean;
  handler(context: HookContext): unknown;
  readonly around: Around | undefined;
  readonly needOf: ((error: unknown) => Prerequisite | undefined) | undefined;
  readonly keeper: ValueKeeper<unknown> | undefined;
}

/** One handler at one checkpoint. The status lists it only while it runs or is in trouble. */
export class Hook {
  readonly name: string;
  readonly component: string;
  readonly policy: FailurePolicy;
  /** Failures since it last passed. */
  failures = 0;
  /** It failed under `'continue'`, and is not run again. */
  retired = false;
  readonly #definition: HookDefinition;
  readonly #telemetry: Telemetry;
  #reporter: ComponentReporter | undefined;
  /** What its last run gave the handler as `signal`, and what has to be ready before it is run again. */
  #lastRun: { readonly lasting: LinkedSignal; need?: Prerequisite } | undefined;

  constructor(definition: HookDefinition, telemetry: Telemetry) {
    this.name = definition.name;
    this.component = `hook:${definition.checkpoint}/${definition.name}`;
    this.policy = definition.onFailure;
    this.#definition = definition;
    this.#telemetry = telemetry;
  }

  show(state: ComponentState): void {
    const { critical } = this.#definition;
    (this.#reporter ??= trackComponent(this.#telemetry, { name: this.component, kind: 'hook', critical })).set(state);
  }

  hide(): void {
    this.#reporter?.remove();
    this.#reporter = undefined;
  }

  /** Resolves with the failure, if any. Being stopped is none. */
  async attempt(scope: Scope, contextFor: ContextFactory, onOutdated?: () => void): Promise<HookError | undefined> {
    const { log, clock } = this.#telemetry;
    const settled = scope.busy(() => this.component);
    const cancelProgress = repeat(PROGRESS_LOG_MS, () => log.info(`still waiting for ${this.component}`), clock);
    if (this.failures === 0) this.show({ state: 'starting' });
    try {
      await this.#runWhenReady(scope, contextFor, onOutdated);
      if (this.failures > 0) this.show({ state: 'running' });
      this.failures = 0;
    } catch (thrown) {
      const { component } = this;
      const error = new HookError(this.#definition.checkpoint, this.name, toError(thrown));
      if (!scope.signal.aborted) {
        this.failures++;
        return error;
      }
      const wasAborted = isAbortOf(scope.signal, thrown) || isAbortOf(scope.overrun, thrown);
      if (!wasAborted) log.warn({ component, err: error }, `${component} failed after it was cut off`);
    } finally {
      cancelProgress();
      settled();
    }
    if (this.failures === 0) this.hide();
    return undefined;
  }

  async #runWhenReady(scope: Scope, contextFor: ContextFactory, onOutdated: (() => void) | undefined): Promise<void> {
    const { needs = [], needOf, keeper } = this.#definition;
    const last = this.#lastRun?.lasting.signal.aborted ? undefined : this.#lastRun;
    last?.lasting.abort(abortError(`${this.component} runs again`));
    if (last) keeper?.clear();
    for (let need = last?.need; ;) {
      await this.#awaitNeeds(need ? [...needs, need] : needs, scope.signal);
      try {
        return await this.#invoke(scope, contextFor, onOutdated);
      } catch (error) {
        need = needOf?.(error);
        if (!need) throw error;
      }
    }
  }

  /** Whatever its policy, a hook waits for as long as what it needs has time left. */
  async #awaitNeeds(needs: readonly Prerequisite[], signal: AbortSignal): Promise<void> {
    if (needs.length === 0) return;
    const unmet = await awaitPrerequisites(needs, signal, {
      component: this.component,
      policy: 'fail',
      onSetback: (error) => this.show({ state: 'retrying', error }),
    });
    if (unmet) throw unmet.error;
  }

  async #invoke(scope: Scope, contextFor: ContextFactory, onOutdated: (() => void) | undefined): Promise<void> {
    const { handler, around = (call) => call(), keeper, afterTerm, timeoutMs = 60_000 } = this.#definition;
    const lasting = linkSignals(scope.signal);
    const run: { lasting: LinkedSignal; need?: Prerequisite } = (this.#lastRun = { lasting });
    const staleness = onOutdated && {
      signal: lasting.signal,
      onOutdated(need: Prerequisite) {
        run.need = need;
        onOutdated();
      },
    };
    const interrupted = linkSignals(lasting.signal);
    // A stop waits for the handler to return, so that none is left running, until there is no time left.
    const abandoned = linkSignals(scope.overrun);
    const cancelTimeout = this.#telemetry.clock.setTimer(timeoutMs, () =>
      abandoned.abort(new DOMException(`it timed out after ${timeoutMs} ms`, 'TimeoutError')),
    );
    try {
      const context = contextFor(interrupted.signal);
      const describe = () => ({ name: this.name, attributes: { term: context.term?.number } });
      const value = await this.#telemetry.tracer.trace('hook', describe, async (operation) => {
        const log = this.#telemetry.log.child({ component: this.component, ...operation?.logFields });
        const result = around(() => handler({ ...context, signal: lasting.signal, log }), staleness);
        return abortable(Promise.resolve(result), abandoned.signal);
      });
      keeper?.set(context.term, value);
    } catch (error) {
      lasting.abort(error);
      throw error;
    } finally {
      cancelTimeout();
      abandoned.unlink();
      interrupted.unlink();
      if (afterTerm) lasting.abort(abortError(`${this.component} has ended`));
    }
  }
}
