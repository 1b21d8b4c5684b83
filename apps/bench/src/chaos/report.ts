import type { Violation } from './rules/rule.js';

export interface Report {
  /** Since the first fault. */
  readonly elapsedMs: number;
  /** How often the Lease passed to another process. */
  readonly leaderChanges: number;
  readonly claims: number;
  /** How many claims got an address that another had had before. */
  readonly reuses: number;
  /** How many claims were deleted while they were invalid and held an address. */
  readonly invalidHoldersDeleted: number;
  /** How many late writes the fence refused. */
  readonly fencedOff: number;
  /** How many terms were kept until they had done all that they owed. */
  readonly lulls: number;
  readonly violations: readonly Violation[];
  /** How often each fault struck, and what came of some. */
  readonly tally: Readonly<Record<string, number>>;
  /** What cut the run short, such as a gap in the history. */
  readonly error?: Error;
}

/** Why the run does not pass. One that had nothing to check does not. */
export function failuresOf(report: Report): string[] {
  const { error, violations } = report;
  const failures = violations.length > 0 ? ['the history has violations'] : [];
  if (error) return [...failures, error.message];
  const unmet = [
    report.leaderChanges === 0 && 'the leader never changed',
    report.reuses === 0 && 'no address was reused',
    report.invalidHoldersDeleted === 0 && 'no invalid claim gave its address back',
    report.fencedOff === 0 && 'the fence stopped no late write',
    report.lulls === 0 && 'no term lasted until its work was done',
  ];
  return [...failures, ...unmet.filter(Boolean).map((lack) => `${lack}, so the run proves nothing`)];
}

export function countsOf({ leaderChanges, claims, violations }: Report): string {
  return `leader changes: ${leaderChanges}, claims: ${claims}, violations: ${violations.length}`;
}
