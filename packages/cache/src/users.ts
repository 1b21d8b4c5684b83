import type { FailurePolicy, Setback, Verdict } from '@keelson/lifecycle';
import { applyPolicy } from '@keelson/lifecycle/internal';

/** One declaration of an informer. */
export interface User {
  /** Absent where the informer is wanted for its own sake. */
  readonly component: string | undefined;
  /** Absent for one that only looked up an informer which was there already. */
  readonly policy: FailurePolicy | undefined;
  readonly leaderOnly: boolean;
}

/**
 * What a failed attempt to sync means for each user. There is no verdict for one under `'fail'` while the informer has
 * time left. The informer itself goes on for as long as any user does.
 */
export function judgeSetback(informer: string, users: readonly User[], setback: Setback): (Verdict | undefined)[] {
  const { error, attempt, overdue } = setback;
  const voters = users.filter(({ policy }) => policy);
  return (voters.length > 0 ? voters : users).map(({ component, policy = 'retry' }) => {
    if (policy === 'fail' && !overdue) return undefined;
    // A component puts the question to its own function when it starts, and should not be asked twice.
    const own = component && typeof policy === 'function' ? 'retry' : policy;
    return applyPolicy(own, { component: component ?? informer, error, attempt });
  });
}
