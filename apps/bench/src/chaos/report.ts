import type { Violation } from './checker.js';

export interface Report {
  /** Since the first fault. */
  readonly elapsedMs: number;
  /** How often the Lease passed to another process. */
  readonly leaderChanges: number;
  readonly claims: number;
  /** How many claims got an address that another had had before. */
  readonly reuses: number;
  readonly violations: readonly Violation[];
  /** How often each fault struck, and what came of some. */
  readonly tally: Readonly<Record<string, number>>;
  /** What cut the run short, such as a gap in the history. */
  readonly error?: Error;
}

/** Why the run does not pass. One that had nothing to check does not. */
export function failuresOf({ error, violations, leaderChanges, reuses }: Report): string[] {
  const failures = violations.length > 0 ? ['the history has violations'] : [];
  if (error) return [...failures, error.message];
  if (leaderChanges === 0) failures.push('the leader never changed, so the run proves nothing');
  if (reuses === 0) failures.push('no address was reused, so the run proves nothing');
  return failures;
}

export function countsOf({ leaderChanges, claims, violations }: Report): string {
  return `leader changes: ${leaderChanges}, claims: ${claims}, violations: ${violations.length}`;
}
