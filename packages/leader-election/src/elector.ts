import type { Access } from '@keelson/client';
import type { Scope } from '@keelson/lifecycle';
import type { Verdict } from '@keelson/lifecycle/internal';
import type { Term } from './term.js';

export const ALREADY_CAMPAIGNING = 'this elector is campaigning or leading already: release its tenure first';

export interface ReleaseOptions {
  /** JSON for the next leader, who gets it only if nobody else leads in between. Over 128 KiB, it is left out. */
  readonly hint?: unknown;
  /** Holds the next campaign back, so that the other replicas get to try first. @defaultValue false */
  readonly standAside?: boolean;
}

/** What winning a campaign gives: the term to hand to the work, and the means to end it. */
export interface Tenure extends AsyncDisposable {
  readonly term: Term;
  /** When the Lease was known to be won, by the elector's clock. Absent in the first term without an election. */
  readonly wonAt?: number;
  /** What the previous leader passed to `release`. */
  readonly hint?: unknown;
  /** Throws once the term has ended, or is past its deadline. `client.derive({ guard })` puts any client under it. */
  readonly guard: () => void;
  /** Ends the term, and goes on renewing the Lease: nobody else can start while the work winds down. */
  end(): void;
  /** Ends the term and frees the Lease, unless it was lost. Call it either way, once the work has settled. It never rejects. */
  release(options?: ReleaseOptions): Promise<void>;
  /** Ends the term and lets the Lease run out, for when the work could not be stopped. */
  abandon(): void;
}

export interface RunOptions {
  /** Ends the term and the campaign. The Lease is released once the work has returned. */
  readonly signal: AbortSignal;
  /** A cache that has started. It catches up with earlier leaders before each term's work. */
  readonly cache?: {
    beginTerm(tenure: Tenure, scope: Scope): Promise<Verdict | undefined>;
    endTerm(): Promise<unknown>;
  };
}

export interface Elector {
  readonly identity: string;
  /**
   * Calls `work` once in each term, until the signal aborts. The work must return when `term.signal` aborts; no term begins
   * before it has. If it throws anything but that abort, the Lease is released and this rejects.
   *
   * @example
   * await elector.run((term) => sweepUntil(term.signal, term.client), { signal });
   */
  run(work: (term: Term) => unknown, options: RunOptions): Promise<void>;
  /** Resolves when this replica leads. It tries for ever, with any trouble in the status, and rejects only on abort. */
  campaign(signal: AbortSignal): Promise<Tenure>;
  /** The rights that it needs on the Lease. The fence needs more, which depend on the account that it runs as. */
  access(): Access[];
  /** Rejects, and names them, if it lacks rights without which it cannot lead. It waits an outage out. */
  checkAccess(signal: AbortSignal): Promise<void>;
}
