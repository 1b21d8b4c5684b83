import type { Logger } from './logger.js';
import { checkOptions, option } from './options.js';
import type { FailurePolicy } from './policy.js';
import type { Prerequisite } from './prerequisite.js';
import type { ComponentDetails } from './reporter.js';
import type { KeyStory } from './story.js';

export interface RunContext {
  /** Aborts when it is time to finish the work in hand and return. */
  readonly signal: AbortSignal;
  /** Aborts when that has taken too long. */
  readonly overrun: AbortSignal;
  /** The runnable counts as started only once it has called this. */
  readonly ready: () => void;
  /**
   * Says that it runs but is not doing its work, and why. With no argument, says that it has recovered. It is ignored before
   * `ready()`, and once the runnable is stopping or has ended.
   */
  readonly degraded: (error?: Error) => void;
  readonly log: Logger;
}

/** Long-running work. Returning before `signal` aborts is a failure, unless it is `once`. */
export interface Runnable<Context = object> {
  readonly name: string;
  /** How the status lists it. @defaultValue 'runnable' */
  readonly kind?: string;
  /** Whether it is a task that ends by itself, and is ready at the latest then. @defaultValue false */
  readonly once?: boolean;
  /** It starts after these are ready, and stops before those of them that are in its own group. */
  readonly needs?: readonly Prerequisite[];
  /** Whether a start goes on without waiting for it to be ready. @defaultValue false */
  readonly background?: boolean;
  run(context: RunContext & Context): Promise<void> | void;
  /** Takes no new work until `resumed` aborts, and resolves when that in hand is done. Without it, a pause is a restart. */
  pause?(resumed: AbortSignal): Promise<void>;
  /** Frees what its declaration holds, once it has been removed. */
  release?(): void;
  /** Shown in the status, and in the error of a stop that overruns. */
  details?(): ComponentDetails;
  /** Answers `/statusz` about one of its keys. */
  explain?(key: string): Promise<KeyStory | undefined>;
}

export interface RunnableOptions {
  /** @defaultValue the group's */
  readonly onFailure?: FailurePolicy;
  /** Whether `/readyz` fails while it is down, and `/healthz` once it has failed for good. @defaultValue false */
  readonly critical?: boolean;
  /** As on the runnable itself. */
  readonly once?: boolean;
  /** On top of the runnable's own. */
  readonly needs?: readonly Prerequisite[];
}

export function checkRunnable(runnable: Runnable<never>, options: RunnableOptions): void {
  const { name, run, needs, once, details } = runnable ?? {};
  checkOptions(
    'runnable',
    { name, run },
    { name: option.required(option.text), run: option.required(option.function) },
  );
  const shared = { needs: option.prerequisites, once: option.boolean };
  checkOptions(`runnable "${name}"`, { needs, once, details }, { ...shared, details: option.function });
  checkOptions(`runnable "${name}"`, options, { onFailure: option.policy, critical: option.boolean, ...shared });
}
