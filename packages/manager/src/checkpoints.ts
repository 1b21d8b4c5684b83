import type { Cache } from '@keelson/cache';
import { isBehind, needOf } from '@keelson/cache/internal';
import { isOutage, type Client } from '@keelson/client';
import type { HooksOptions } from '@keelson/hooks';
import type { ShardTerm, Term } from '@keelson/leader-election';
import { Stage } from '@keelson/lifecycle/internal';

export interface ReplicaContext {
  readonly client: Client;
}

export interface LeaderContext {
  /** The term's: it stops writing when the term ends. */
  readonly client: Client;
  readonly term: Term;
}

export interface ShardContext extends LeaderContext {
  readonly term: ShardTerm;
}

/** The checkpoints, in order, and what their hooks get on top of a signal and a log. */
export interface Checkpoints {
  /** No informer has started, and hooks may declare more. */
  beforeCacheSync: ReplicaContext;
  /** The cache is full, and nothing has been admitted or reconciled. */
  afterCacheSync: ReplicaContext;
  /** The Lease is won. */
  beforeLeaderCacheSync: LeaderContext;
  /** The cache holds every write of earlier leaders, and nothing has been reconciled in this term. */
  afterLeaderCacheSync: LeaderContext;
  /** The term has ended and its work has stopped. `client` is the manager's own, as the term's is dead. */
  leadershipEnded: ReplicaContext & { readonly term: Term };
  /** Readiness has dropped, and everything still runs. */
  beforeShutdown: ReplicaContext;
  /** Everything has stopped but the client and the probes. */
  afterShutdown: ReplicaContext;
}

export function checkpointsOver({
  readStrictly,
}: Pick<Cache, 'readStrictly'>): HooksOptions<Checkpoints>['checkpoints'] {
  const strict = { around: readStrictly, needOf };
  // An informer that is behind says as little about the hook that read it as an outage does.
  const perTerm = { perTerm: true, isTransient: (error: Error) => isOutage(error) || isBehind(error) };
  return {
    beforeCacheSync: { stage: Stage.nothing },
    afterCacheSync: { stage: Stage.informers, ...strict },
    beforeLeaderCacheSync: { stage: Stage.runnables, ...perTerm },
    afterLeaderCacheSync: { stage: Stage.leaderInformers, ...perTerm, ...strict },
    leadershipEnded: { stage: Stage.runnables, ...perTerm, closing: true },
    beforeShutdown: { stage: Stage.runnables, closing: true },
    afterShutdown: { stage: Stage.nothing, closing: true },
  };
}
