export interface TimingOptions {
  /** How long a standby waits on a silent leader. The Lease stores it rounded up to seconds. @defaultValue 15_000 */
  readonly leaseDurationMs?: number;
  /** How long after sending its last good renewal a leader goes on. @defaultValue 10_000 */
  readonly renewDeadlineMs?: number;
  /** How often a leader renews, and a standby polls if it cannot watch. @defaultValue 2_000 */
  readonly retryPeriodMs?: number;
}

export interface Timings extends Required<TimingOptions> {
  /** Leaves time for a second try after a request that hangs. */
  readonly requestTimeoutMs: number;
}

/** Refuses timings under which two replicas could lead at once, or a leader could not renew in time. */
export function resolveTimings(options: TimingOptions): Timings {
  const { leaseDurationMs = 15_000, renewDeadlineMs = 10_000, retryPeriodMs = 2_000 } = options;
  if (leaseDurationMs <= renewDeadlineMs) {
    throw new RangeError(
      `leaseDurationMs (${leaseDurationMs}) must be longer than renewDeadlineMs (${renewDeadlineMs}), or a standby could take over from a leader that is still at work`,
    );
  }
  if (renewDeadlineMs <= retryPeriodMs * 1.2) {
    throw new RangeError(
      `renewDeadlineMs (${renewDeadlineMs}) must be longer than 1.2 times retryPeriodMs (${retryPeriodMs}), or the leader could not renew in time`,
    );
  }
  return { leaseDurationMs, renewDeadlineMs, retryPeriodMs, requestTimeoutMs: (renewDeadlineMs - retryPeriodMs) / 2 };
}
