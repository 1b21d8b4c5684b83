import { StopError, type FailurePolicy, type Scope, type Telemetry } from '@keelson/lifecycle';
import {
  checkNeeds,
  checkOptions,
  option,
  resolveTelemetry,
  standaloneScope,
  type Verdict,
} from '@keelson/lifecycle/internal';
import { Checkpoint, type CheckpointOptions } from './checkpoint.js';
import { Hook, type ContextFactory, type HookContext, type HookOptions } from './hook.js';
import { ValueKeeper, type Period, type Provided } from './provided.js';

/** `Contexts` maps the name of each checkpoint to what its hooks get, on top of a signal and a log. */
export interface HookRegistry<Contexts> {
  /** Throws if the name is taken at that checkpoint, or if the checkpoint cannot come again. */
  on<Name extends keyof Contexts & string>(
    checkpoint: Name,
    name: string,
    handler: (context: HookContext & Contexts[Name]) => unknown,
    options?: HookOptions,
  ): void;
  /** Like `on`, and keeps the handler's result. */
  provide<Name extends keyof Contexts & string, Value>(
    checkpoint: Name,
    name: string,
    handler: (context: HookContext & Contexts[Name]) => Value,
    options?: HookOptions,
  ): Provided<Awaited<Value>, Contexts[Name]>;
}

export interface Hooks<Contexts> extends HookRegistry<Contexts> {
  /**
   * Runs a checkpoint's hooks. Rejects when the scope's signal aborts, as a fatal failure makes it do. A `perTerm`
   * checkpoint resolves with the failure that ended it, if any, and leaves that to the caller to report.
   *
   * A context can be a function of a signal, which aborts if the hook is cut off before it has passed.
   */
  run<Name extends keyof Contexts & string>(
    checkpoint: Name,
    context: Contexts[Name] | ((interrupted: AbortSignal) => Contexts[Name]),
    scope?: Scope,
  ): Promise<Verdict | undefined>;
  /** Resolves when the signal aborts, or when `around` has said that a hook's result is out of date: call `run` again then. */
  untilOutdated(checkpoint: keyof Contexts & string, signal: AbortSignal): Promise<void>;
  /** Whether any of them has a hook. */
  has(...checkpoints: (keyof Contexts & string)[]): boolean;
  /** Makes adding a hook to one of these an error. They can still run. */
  seal(...checkpoints: (keyof Contexts & string)[]): void;
  /** Says that these checkpoints will not come again, so that adding a hook to one is an error. */
  close(...checkpoints: (keyof Contexts & string)[]): void;
  /** Takes its hooks out of the status, for when it will not be used again. */
  discard(): void;
  /** Resolves when no hook is being retried any more, which the abort of its scope brings about. */
  settled(): Promise<void>;
}

export interface HooksOptions<Contexts> {
  readonly checkpoints: { readonly [Name in keyof Contexts]: CheckpointOptions };
  /** For hooks that have no policy of their own. @defaultValue 'fail' */
  readonly onFailure?: FailurePolicy;
  readonly telemetry?: Partial<Telemetry>;
}

export function createHooks<Contexts extends Record<keyof Contexts, object>>(
  options: HooksOptions<Contexts>,
): Hooks<Contexts> {
  checkOptions('createHooks', options, {
    checkpoints: option.required(option.object),
    onFailure: option.policy,
    telemetry: option.object,
  });
  const telemetry = resolveTelemetry(options.telemetry);
  const checkpoints = Object.entries<CheckpointOptions>(options.checkpoints).map(
    ([name, given]) => new Checkpoint(name, given, telemetry),
  );

  function find(name: string): Checkpoint {
    const checkpoint = checkpoints.find((candidate) => candidate.name === name);
    if (checkpoint) return checkpoint;
    throw new TypeError(`there is no checkpoint "${name}" (known: ${Object.keys(options.checkpoints).join(', ')})`);
  }

  function add(
    checkpoint: string,
    name: string,
    handler: (context: never) => unknown,
    given: HookOptions = {},
    keeper?: ValueKeeper<unknown>,
  ): void {
    const required = { name: option.required(option.text), handler: option.required(option.function) };
    checkOptions(`hook at ${checkpoint}`, { name, handler }, required);
    checkOptions(`hook "${name}"`, given, {
      timeoutMs: option.duration,
      needs: option.prerequisites,
      onFailure: option.policy,
      critical: option.boolean,
    });
    const onFailure = given.onFailure ?? options.onFailure ?? 'fail';
    const found = find(checkpoint);
    const { perTerm, closing, around, needOf, stage } = found.options;
    if (stage !== undefined) checkNeeds(`hook "${name}" at ${checkpoint}`, stage, given.needs);
    const definition = {
      ...given,
      checkpoint,
      name,
      onFailure,
      around,
      needOf,
      keeper,
      afterTerm: Boolean(perTerm && closing),
    };
    found.add(new Hook({ ...definition, handler: handler as (context: HookContext) => unknown }, telemetry));
  }

  return {
    on: (checkpoint, name, handler, given) => add(checkpoint, name, handler, given),
    provide(checkpoint, name, handler, given) {
      const keeper = new ValueKeeper(checkpoint, name, find(checkpoint).options.perTerm ?? false);
      add(checkpoint, name, handler, given, keeper);
      return { get: (term?: Period) => keeper.get(term) } as never;
    },
    async run(checkpoint, context, scope) {
      const contextFor = (typeof context === 'function' ? context : () => context) as ContextFactory;
      return scope ? find(checkpoint).run(scope, contextFor) : runAlone(find(checkpoint), contextFor);
    },
    untilOutdated: (checkpoint, signal) => find(checkpoint).untilOutdated(signal),
    has: (...names) => names.some((name) => find(name).size > 0),
    seal: (...names) => names.forEach((name) => find(name).seal()),
    close: (...names) => names.forEach((name) => find(name).close()),
    discard: () => checkpoints.forEach((checkpoint) => checkpoint.discard()),
    settled: async () => void (await Promise.all(checkpoints.flatMap(({ retries }) => retries))),
  };
}

/** With no service to report to, a fatal failure rejects: on the way out, once every hook has had its turn. */
async function runAlone(checkpoint: Checkpoint, contextFor: ContextFactory): Promise<Verdict | undefined> {
  const scope = standaloneScope(checkpoint.name);
  if (!checkpoint.options.closing) return checkpoint.run(scope, contextFor);
  const verdicts: Verdict[] = [];
  await checkpoint.run({ ...scope, report: (verdict) => void verdicts.push(verdict) }, contextFor);
  const fatal = verdicts.filter(({ action }) => action === 'fail');
  if (fatal.length > 0) throw new StopError(checkpoint.name, [], fatal);
  return undefined;
}
