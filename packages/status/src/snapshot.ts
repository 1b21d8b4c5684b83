import type { ComponentDetails } from '@keelson/lifecycle';
import type {
  ComponentState,
  EventLoopState,
  LastTerm,
  PassedCheckpoint,
  ShardHolding,
} from '@keelson/lifecycle/internal';

export type StateName = ComponentState['state'];

export interface Cause {
  /** The first string `reason` along the error's chain of causes, or else the error's name. */
  readonly reason: string;
  /** At most 1,024 characters. */
  readonly message: string;
  /** The messages of deeper causes that `message` does not already quote. */
  readonly causes?: readonly string[];
}

/** A state, with its cause when that is `degraded`, `retrying` or `failed`. */
export interface Transition extends Partial<Cause> {
  readonly state: StateName;
  /** When `state` last changed. */
  readonly since: string;
}

export interface ComponentSnapshot extends Transition {
  readonly name: string;
  readonly kind: string;
  readonly critical: boolean;
  readonly details?: ComponentDetails;
  /** Takes the place of `details` when reading them threw. */
  readonly detailsError?: string;
}

/** The JSON of `/statusz`. Times are ISO timestamps. */
export interface StatusSnapshot extends Transition {
  readonly name: string;
  readonly identity: string;
  /** The versions of the program, if it gave one, of Keelson and of Node. */
  readonly build?: { readonly version?: string; readonly keelson: string; readonly node: string };
  /** When start began. */
  readonly startedAt?: string;
  /** When start was complete. */
  readonly runningAt?: string;
  /** When stop began. */
  readonly stoppingAt?: string;
  readonly leader: boolean;
  /** Who leads, as far as this replica knows. */
  readonly holder?: string;
  /** The number of this replica's term, while it leads. */
  readonly term?: number;
  /** Whether the API server refuses this replica's writes once it has been deposed. */
  readonly fenced?: boolean;
  /** With sharding: every shard of the group. */
  readonly shards?: readonly ShardHolding[];
  readonly lastTerm?: LastTerm;
  readonly eventLoop?: EventLoopState;
  readonly components: readonly ComponentSnapshot[];
  /** Those passed, oldest first: the ones of start-up, and the latest, up to 64 in all. */
  readonly checkpoints: readonly PassedCheckpoint[];
  /** What only a restart can mend. */
  readonly wedged: readonly (Cause & { readonly name: string; readonly since: string })[];
  /** The latest outcome of each custom check that has run. */
  readonly checks: readonly {
    readonly probe: 'readyz' | 'healthz';
    readonly name: string;
    readonly ok: boolean;
    readonly message?: string;
    readonly checkedAt: string;
  }[];
}
