import type { MultiClusterCache, ShardCatchUp } from '@keelson/cache/internal';
import type { Client } from '@keelson/client';
import { createHooks, type Hooks } from '@keelson/hooks';
import type { ShardTerm } from '@keelson/leader-election';
import type { ShardWork } from '@keelson/leader-election/internal';
import type { FailurePolicy, Scope, Telemetry } from '@keelson/lifecycle';
import { mergeCopies, ReplicatedGroup, Stage } from '@keelson/lifecycle/internal';
import { ReplicatedHooks } from '@keelson/hooks/internal';
import { checkpointsOver, type Checkpoints, type ReplicaContext } from './checkpoints.js';
import { termWork } from './terms.js';

interface Host {
  readonly client: Client;
  readonly cache: MultiClusterCache;
  readonly onFailure: FailurePolicy | undefined;
  readonly closed: AbortSignal;
  readonly telemetry: Telemetry;
}

/** What is declared with `runOn: 'shard'`. Each shard's term gets copies of it, and goes through what a leader's does. */
export function createShards({ client, cache, onFailure, closed, telemetry: own }: Host) {
  const telemetry = { ...own, status: mergeCopies(own.status) };
  const runnables = new ReplicatedGroup<ReplicaContext>({ stage: Stage.leaderWork, onFailure, closed, telemetry });
  const hooksOver = (readStrictly: typeof cache.readStrictly, given = telemetry): Hooks<Checkpoints> =>
    createHooks<Checkpoints>({ checkpoints: checkpointsOver({ readStrictly }), onFailure, telemetry: given });
  const hooks = new ReplicatedHooks(hooksOver(cache.readStrictly));

  function workOf(term: ShardTerm, manager: Scope, onStarted: () => void) {
    const ofShard = { ...telemetry, log: telemetry.log.child({ shard: term.shard.index }) };
    let catchUp: ShardCatchUp | undefined;
    const copies = runnables.copy(ofShard);
    const ownHooks = hooksOver((build, staleness) => cache.readStrictly(build, staleness, catchUp), ofShard);
    hooks.copyTo(ownHooks, term);
    const work = termWork(
      {
        client,
        hooks: ownHooks,
        leaderWork: copies.group,
        election: { elects: true },
        cache: {
          beginTerm: async (tenure, scope) => void (catchUp = await cache.shards.begin({ ...tenure, term }, scope!)),
          endTerm: async (signal) => catchUp && cache.shards.end(catchUp, signal!),
        },
      },
      manager,
      onStarted,
    );
    return { ...work, handOver: () => work.handOver(term).finally(() => (ownHooks.discard(), copies.discard())) };
  }

  const work = (manager: Scope): ShardWork => ({
    keyId: cache.sharding.keyId,
    load: (...given) => cache.shards.load(...given),
    isLoaded: (shard) => cache.shards.isLoaded(shard),
    workOf: (term, onStarted) => workOf(term, manager, onStarted),
  });
  return { runnables, hooks, work };
}
