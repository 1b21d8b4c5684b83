import { backoffDelay, pause, type Scope, type Telemetry, type Verdict } from '@keelson/lifecycle';
import { applyPolicy, checkOptions, option, RETRY_BACKOFF } from '@keelson/lifecycle/internal';
import type { ContextFactory, Hook } from './hook.js';

export interface CheckpointOptions {
  /**
   * It comes again in each term, and its context has a `term`. A failure, unless under `'continue'`, ends the run and is
   * returned to the caller, who is to end the term. @defaultValue false
   */
  readonly perTerm?: boolean;
  /** It is on the way out: every hook runs whatever the others do, and none is retried. @defaultValue false */
  readonly closing?: boolean;
  /** Failures that say nothing about the hook, and so are retried whatever its policy. */
  readonly isTransient?: (error: Error) => boolean;
  /** Runs each of its handlers, as within an async context of its own. It returns what the handler does. */
  readonly around?: (handler: () => unknown) => unknown;
}

/** Runs its hooks one at a time, in the order in which they were added. */
export class Checkpoint {
  readonly name: string;
  readonly options: CheckpointOptions;
  /** Hooks that are being retried behind a checkpoint that has passed. */
  readonly retries: Promise<void>[] = [];
  readonly #hooks: Hook[] = [];
  readonly #telemetry: Telemetry;
  #closed = false;
  #hasRun = false;

  constructor(name: string, options: CheckpointOptions, telemetry: Telemetry) {
    checkOptions(`checkpoint "${name}"`, options, {
      perTerm: option.boolean,
      closing: option.boolean,
      isTransient: option.function,
      around: option.function,
    });
    this.name = name;
    this.options = options;
    this.#telemetry = telemetry;
  }

  add(hook: Hook): void {
    if (this.#closed) throw new Error(`cannot add the hook "${hook.name}": ${this.name} will not come again`);
    if (this.#hooks.some(({ name }) => name === hook.name)) {
      throw new Error(`a hook named "${hook.name}" has already been added at ${this.name}`);
    }
    this.#hooks.push(hook);
  }

  close(): void {
    this.#closed = true;
  }

  async run(scope: Scope, contextFor: ContextFactory): Promise<Verdict | undefined> {
    const { perTerm, closing } = this.options;
    if (this.#closed || (this.#hasRun && !perTerm)) throw new Error(`${this.name} will not come again`);
    this.#hasRun = true;
    const checkStop = () => closing || scope.signal.throwIfAborted();
    const stopTiming = this.#time(this.name);
    const hooks = [];
    try {
      checkStop();
      for (const hook of this.#hooks) {
        if (hook.retired) continue;
        const stopHookTiming = this.#time(hook.name);
        const verdict = await this.#try(hook, scope, contextFor);
        hooks.push({ ...stopHookTiming(), failed: verdict !== undefined });
        if (verdict && verdict.action !== 'continue' && perTerm && !closing) return verdict;
        if (verdict) scope.report(verdict);
        if (verdict?.action === 'retry' && !closing) this.retries.push(this.#retry(hook, scope, contextFor));
        checkStop();
      }
    } finally {
      if (!perTerm) this.close();
    }
    const term = perTerm ? contextFor(scope.signal).term?.number : undefined;
    this.#telemetry.status.checkpoint({ ...stopTiming(), term, hooks });
    return undefined;
  }

  async #try(hook: Hook, scope: Scope, contextFor: ContextFactory): Promise<Verdict | undefined> {
    const error = await hook.attempt(scope, contextFor);
    if (!error) return undefined;
    const { perTerm, closing, isTransient } = this.options;
    const policy = isTransient?.(error) ? 'retry' : hook.policy;
    const verdict = applyPolicy(policy, { component: hook.component, error, attempt: hook.failures });
    const runsAgain = verdict.action === 'retry' && (perTerm || !closing);
    hook.retired = !runsAgain;
    hook.show({ state: runsAgain ? 'retrying' : 'failed', error: verdict.error });
    return verdict;
  }

  async #retry(hook: Hook, scope: Scope, contextFor: ContextFactory): Promise<void> {
    while (hook.failures > 0 && !hook.retired) {
      await pause(backoffDelay(RETRY_BACKOFF, hook.failures), scope.signal, this.#telemetry.clock);
      if (scope.signal.aborted) return hook.show({ state: 'stopped' });
      const verdict = await this.#try(hook, scope, contextFor);
      if (verdict) scope.report(verdict);
    }
  }

  #time(name: string) {
    const { clock } = this.#telemetry;
    const startedAt = new Date().toISOString();
    const start = clock.now();
    return () => ({ name, startedAt, durationMs: Math.round(clock.now() - start) });
  }
}
