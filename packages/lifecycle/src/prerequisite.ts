import { applyPolicy, type FailurePolicy, type Verdict } from './policy.js';
import { linkSignals } from './signals.js';
import { toError } from './thrown.js';

/** A failed attempt of something that goes on trying. */
export interface Setback {
  readonly error: Error;
  readonly attempt: number;
  /** Whether it has used up the time that it was given to become ready. */
  readonly overdue: boolean;
  /** It has worked before, as an informer has that cannot catch up in an outage. No dependent fails for good over that. */
  readonly transient?: boolean;
}

/** Something to wait for, such as an informer or another runnable. */
export interface Prerequisite {
  readonly name: string;
  /** Its place in the start of a manager. Whatever runs earlier cannot need it. */
  readonly stage?: number;
  /** Tells of the latest setback, if any, and of each later one. Rejects on abort, or if it will never be ready. */
  whenReady(signal: AbortSignal, onSetback?: (setback: Setback) => void): Promise<void>;
}

export interface Dependent {
  readonly component: string;
  readonly policy: FailurePolicy;
  /** The dependent's own count, for a prerequisite that will never be ready and so counts no more. @defaultValue 1 */
  readonly attempt?: number;
  /** Each setback that the dependent sits out. `verdict` is absent where its policy has not been asked. */
  onSetback(error: Error, verdict: Verdict | undefined): void;
}

/**
 * Waits for prerequisites under the dependent's own policy. Resolves with nothing once all are ready, or with the
 * verdict that ends the wait. Rejects only on abort.
 */
export async function awaitPrerequisites(
  prerequisites: readonly Prerequisite[],
  signal: AbortSignal,
  { component, policy, attempt = 1, onSetback }: Dependent,
): Promise<Verdict | undefined> {
  const waiting = linkSignals(signal);
  let final: Verdict | undefined;
  const judge = ({ error, attempt, overdue, transient }: Setback) => {
    if (waiting.signal.aborted) return;
    if (policy === 'fail' ? !overdue : transient) return onSetback(error, undefined);
    const verdict = applyPolicy(transient ? 'retry' : policy, { component, error, attempt });
    if (verdict.action === 'retry' && !transient) return onSetback(error, verdict);
    final = verdict;
    waiting.abort();
  };
  try {
    await Promise.all(prerequisites.map((prerequisite) => prerequisite.whenReady(waiting.signal, judge)));
    return final;
  } catch (thrown) {
    signal.throwIfAborted();
    return final ?? applyPolicy(policy, { component, error: toError(thrown), attempt });
  } finally {
    waiting.abort();
  }
}
