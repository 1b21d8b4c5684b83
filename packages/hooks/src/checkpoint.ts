import { backoffDelay, onAbort, pause, type Prerequisite, type Scope, type Telemetry } from '@keelson/lifecycle';
import {
  applyPolicy,
  checkOptions,
  defer,
  option,
  RETRY_BACKOFF,
  type PassedCheckpoint,
  type Verdict,
} from '@keelson/lifecycle/internal';
import type { Around, ContextFactory, Hook } from './hook.js';
import type { Period } from './provided.js';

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
  readonly around?: Around;
  /** For a failure that a wait will mend: what the hook is to wait for, as for its `needs`, before it runs again. */
  readonly needOf?: (error: unknown) => Prerequisite | undefined;
  /** The last stage of a larger program that is up by then. A hook that needs a later one is refused. */
  readonly stage?: number;
}

/** Runs its hooks one at a time, in the order in which they were added. */
export class Checkpoint {
  readonly name: string;
  readonly options: CheckpointOptions;
  /** Hooks that are being retried behind a checkpoint that has passed. */
  readonly retries: Promise<void>[] = [];
  readonly #hooks: Hook[] = [];
  readonly #telemetry: Telemetry;
  /** One that is `sealed` takes no more hooks, and one that is `closed` does not run again either. */
  #state: 'open' | 'sealed' | 'closed' = 'open';
  #hasRun = false;
  /** The first hook whose result is out of date, in the term for which it ran. */
  #outdated: { readonly index: number; readonly term: unknown } | undefined;
  readonly #onOutdated = new Set<() => void>();

  constructor(name: string, options: CheckpointOptions, telemetry: Telemetry) {
    checkOptions(`checkpoint "${name}"`, options, {
      perTerm: option.boolean,
      closing: option.boolean,
      isTransient: option.function,
      around: option.function,
      needOf: option.function,
      stage: option.any,
    });
    this.name = name;
    this.options = options;
    this.#telemetry = telemetry;
  }

  add(hook: Hook): void {
    if (this.#state !== 'open') throw new Error(`cannot add the hook "${hook.name}": ${this.name} will not come again`);
    if (this.#hooks.some(({ name }) => name === hook.name)) {
      throw new Error(`a hook named "${hook.name}" has already been added at ${this.name}`);
    }
    this.#hooks.push(hook);
  }

  get size(): number {
    return this.#hooks.length;
  }

  seal(): void {
    if (this.#state === 'open') this.#state = 'sealed';
  }

  close(): void {
    this.#state = 'closed';
  }

  discard(): void {
    this.close();
    for (const hook of this.#hooks) hook.hide();
  }

  async untilOutdated(signal: AbortSignal): Promise<void> {
    if (this.#outdated) return;
    const { promise, resolve } = defer();
    const unlisten = onAbort(signal, resolve);
    this.#onOutdated.add(resolve);
    await promise;
    this.#onOutdated.delete(resolve);
    unlisten();
  }

  /** In a term in which it has passed, it goes on from the first hook that is out of date: later ones may build on that. */
  async run(scope: Scope, contextFor: ContextFactory): Promise<Verdict | undefined> {
    const {
      name,
      options: { perTerm },
    } = this;
    if (this.#state === 'closed' || (this.#hasRun && !perTerm)) throw new Error(`${name} will not come again`);
    const term = perTerm ? contextFor(scope.signal).term : undefined;
    const describe = () => ({ name, attributes: { term: term?.number } });
    return this.#telemetry.tracer.trace('checkpoint', describe, () => this.#runHooks(scope, contextFor, term));
  }

  async #runHooks(scope: Scope, contextFor: ContextFactory, term: Period | undefined): Promise<Verdict | undefined> {
    const { perTerm, closing } = this.options;
    if (this.#outdated?.term !== term) this.#outdated = undefined;
    this.#hasRun = true;
    const checkStop = () => closing || scope.signal.throwIfAborted();
    const stopTiming = this.#time(this.name);
    const hooks = new Map<Hook, PassedCheckpoint['hooks'][number]>();
    try {
      checkStop();
      for (let index = this.#outdated ? Infinity : 0; ; index++) {
        index = Math.min(index, this.#outdated?.index ?? index);
        this.#outdated = undefined;
        const hook = this.#hooks[index];
        if (!hook) break;
        if (hook.retired) continue;
        const stopHookTiming = this.#time(hook.name);
        const verdict = await this.#try(hook, scope, contextFor, term && (() => this.#markOutdated(hook, term)));
        hooks.set(hook, { ...stopHookTiming(), failed: verdict !== undefined });
        if (verdict && verdict.action !== 'continue' && perTerm && !closing) return verdict;
        if (verdict) scope.report(verdict);
        if (verdict?.action === 'retry' && !closing) this.retries.push(this.#retry(hook, scope, contextFor));
        checkStop();
      }
    } finally {
      if (!perTerm) this.close();
    }
    this.#telemetry.status.checkpoint({ ...stopTiming(), term: term?.number, hooks: [...hooks.values()] });
    return undefined;
  }

  #markOutdated(hook: Hook, term: unknown): void {
    const earlier = this.#outdated?.term === term ? this.#outdated?.index : undefined;
    this.#outdated = { index: Math.min(this.#hooks.indexOf(hook), earlier ?? Infinity), term };
    for (const listener of this.#onOutdated) listener();
  }

  async #try(
    hook: Hook,
    scope: Scope,
    contextFor: ContextFactory,
    onOutdated?: () => void,
  ): Promise<Verdict | undefined> {
    const error = await hook.attempt(scope, contextFor, onOutdated);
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
