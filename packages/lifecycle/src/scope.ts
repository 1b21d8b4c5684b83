import { repeat } from './clock.js';
import { defer } from './deferred.js';
import { StartError } from './errors.js';
import type { Verdict } from './policy.js';
import { abortable } from './signals.js';
import type { Telemetry } from './telemetry.js';
import { toError } from './thrown.js';

/** What a part is given when it is started: when to give up, and where its failures go. */
export interface Scope {
  /** Aborts when a stop is asked for. Whatever is still starting gives up. */
  readonly signal: AbortSignal;
  /** Aborts when there is no time left to drain. Whatever is still running gives up. */
  readonly overrun: AbortSignal;
  /** A verdict of `'fail'` aborts `signal`. */
  report(verdict: Verdict): void;
  /** Names work that a stop would have to wait for, until the returned undo is called. */
  busy(describe: () => string): () => void;
}

/** For a part that is used with no service around it: a fatal failure aborts the signal with a `StartError`. */
export function standaloneScope(name: string): Scope {
  const failed = new AbortController();
  return {
    signal: failed.signal,
    overrun: new AbortController().signal,
    busy: () => () => {},
    report({ component, error, action }) {
      if (action === 'fail') failed.abort(new StartError(name, [{ component, error }]));
    },
  };
}

/** Awaits a step that has no failure policy, since nothing can work without it. Rejects when the scope's signal aborts. */
export async function essentialStep(
  scope: Scope,
  component: string,
  work: Promise<unknown> | undefined,
): Promise<void> {
  await work?.catch((thrown) => {
    if (!scope.signal.aborted) scope.report({ component, error: toError(thrown), action: 'fail' });
  });
  scope.signal.throwIfAborted();
}

export interface Launch {
  /** Resolves when the part is ready or has first failed. It never rejects. */
  readonly started: Promise<void>;
  /** Its name, and what holds it up. */
  describe(): string;
}

export const PROGRESS_LOG_MS = 5_000;
const GATHER_FAILURES_MS = 1_000;

/**
 * Starts parts side by side and waits for all of them. A fatal failure is held back for a moment, so that one error can
 * name everything that is wrong. Rejects when the scope's signal aborts.
 */
export async function startTogether(
  scope: Scope,
  { log, clock }: Telemetry,
  launch: (scope: Scope) => Launch[],
): Promise<void> {
  scope.signal.throwIfAborted();
  const gathered = defer();
  let held: Verdict[] | undefined = [];
  let cancelGathering: (() => void) | undefined;
  const report = (verdict: Verdict) => {
    if (!held || verdict.action !== 'fail') return scope.report(verdict);
    held.push(verdict);
    cancelGathering ??= clock.setTimer(GATHER_FAILURES_MS, gathered.resolve);
  };

  const waiting = new Set(launch({ ...scope, report }));
  const all = Promise.all([...waiting].map((part) => part.started.then(() => waiting.delete(part))));
  const logProgress = () => log.info(`still waiting for ${[...waiting].map((part) => part.describe()).join(', ')}`);
  const cancelProgress = repeat(PROGRESS_LOG_MS, logProgress, clock);
  try {
    await abortable(Promise.race([all, gathered.promise]), scope.signal);
  } finally {
    cancelProgress();
    cancelGathering?.();
    const fatal = held;
    held = undefined;
    fatal.forEach((verdict) => scope.report(verdict));
  }
  scope.signal.throwIfAborted();
}
