export interface Backoff {
  readonly initialMs: number;
  readonly maxMs: number;
  /** The share of a delay, from 0 to 1, that chance may take off, so that replicas drift apart. @defaultValue 0 */
  readonly jitter?: number;
}

/** The delay after the given failed attempt, counted from 1. It doubles, and never exceeds `maxMs`. */
export function backoffDelay({ initialMs, maxMs, jitter = 0 }: Backoff, attempt: number): number {
  return Math.min(maxMs, initialMs * 2 ** (attempt - 1)) * (1 - jitter * Math.random());
}
