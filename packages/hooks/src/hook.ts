import {
  abortable,
  linkSignals,
  repeat,
  type ComponentReporter,
  type ComponentState,
  type FailurePolicy,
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
} from '@keelson/lifecycle/internal';
import { HookError } from './errors.js';
import type { Period } from './provided.js';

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

interface HookDefinition extends HookOptions {
  readonly checkpoint: string;
  readonly name: string;
  readonly onFailure: FailurePolicy;
  /** Its term is over already, so nothing would ever let go of a signal that outlasted the handler. */
  readonly afterTerm: boolean;
  handler(context: HookContext): unknown;
  keep?(term: Period | undefined, value: unknown): void;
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

  /** Resolves with the failure, if any. Being stopped is none. */
  async attempt(scope: Scope, contextFor: ContextFactory): Promise<HookError | undefined> {
    const { log, clock } = this.#telemetry;
    const settled = scope.busy(() => this.component);
    const cancelProgress = repeat(PROGRESS_LOG_MS, () => log.info(`still waiting for ${this.component}`), clock);
    if (this.failures === 0) this.show({ state: 'starting' });
    try {
      await this.#awaitNeeds(scope.signal);
      await this.#invoke(scope, contextFor);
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
    if (this.failures === 0) {
      this.#reporter?.remove();
      this.#reporter = undefined;
    }
    return undefined;
  }

  /** Whatever its policy, a hook waits for as long as what it needs has time left. */
  async #awaitNeeds(signal: AbortSignal): Promise<void> {
    if (!this.#definition.needs?.length) return;
    const unmet = await awaitPrerequisites(this.#definition.needs, signal, {
      component: this.component,
      policy: 'fail',
      onSetback: (error) => this.show({ state: 'retrying', error }),
    });
    if (unmet) throw unmet.error;
  }

  async #invoke(scope: Scope, contextFor: ContextFactory): Promise<void> {
    const { handler, keep, afterTerm, timeoutMs = 60_000 } = this.#definition;
    const lasting = linkSignals(scope.signal);
    const interrupted = linkSignals(lasting.signal);
    // A stop waits for the handler to return, so that none is left running, until there is no time left.
    const abandoned = linkSignals(scope.overrun);
    const cancelTimeout = this.#telemetry.clock.setTimer(timeoutMs, () =>
      abandoned.abort(new DOMException(`it timed out after ${timeoutMs} ms`, 'TimeoutError')),
    );
    try {
      const context = contextFor(interrupted.signal);
      const log = this.#telemetry.log.child({ component: this.component });
      const result = handler({ ...context, signal: lasting.signal, log });
      const value = await abortable(Promise.resolve(result), abandoned.signal);
      keep?.(context.term, value);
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
