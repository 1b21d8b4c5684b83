import type { Cache } from '@keelson/cache';
import type { Client } from '@keelson/client';
import type { Hooks } from '@keelson/hooks';
import type { TermWork, Won } from '@keelson/leader-election/internal';
import { linkSignals, whenAborted, type Group, type Scope } from '@keelson/lifecycle';
import { unlessAborted } from '@keelson/lifecycle/internal';
import type { Checkpoints, ReplicaContext } from './checkpoints.js';

/** The leader's, or one shard's copies. */
interface Parts {
  readonly client: Client;
  readonly cache: Pick<Cache, 'beginTerm' | 'endTerm'>;
  readonly hooks: Hooks<Checkpoints>;
  readonly leaderWork: Group<ReplicaContext>;
  readonly election: { readonly elects: boolean };
}

/** What a manager does in each term. `onSettled` is called when one has come up, or has failed to. */
export function termWork(
  { client, cache, hooks, leaderWork, election }: Parts,
  manager: Scope,
  onSettled: () => void,
): TermWork {
  /** Resolves when no more is to be started, with the failure that keeps this replica from leading, if any. */
  async function startWork(tenure: Won, scope: Scope) {
    const { term } = tenure;
    const context = (signal: AbortSignal) => ({ term, client: term.client.derive({ signal }) });
    const working = { term, client: term.client };
    let failure = await hooks.run('beforeLeaderCacheSync', context, scope);
    // With no election, only a failure brings a second term, so a hook added from here on might never run.
    if (!election.elects) hooks.seal('beforeLeaderCacheSync');
    failure ??= await cache.beginTerm(tenure, scope);
    while (!(failure ??= await hooks.run('afterLeaderCacheSync', context, scope))) {
      if (!election.elects) hooks.seal('afterLeaderCacheSync');
      // The term's signal aborts on a loss and when a drain overruns alike.
      leaderWork.start({ ...scope, overrun: term.signal }, working).then(onSettled, () => {});
      await hooks.untilOutdated('afterLeaderCacheSync', scope.signal);
      if (scope.signal.aborted) break;
      await leaderWork.pause();
    }
    return failure;
  }

  return {
    async lead(tenure, ending) {
      const { signal } = linkSignals(manager.signal, ending);
      const failure = await startWork(tenure, { ...manager, signal }).catch(unlessAborted(signal));
      if (!failure) await whenAborted(ending);
      await leaderWork.stop();
      return failure;
    },
    async handOver(term) {
      const { overrun } = manager;
      // Work that overran the stop may settle after this checkpoint has been closed.
      await hooks
        .run('leadershipEnded', { client, term }, { ...manager, signal: overrun })
        .catch(unlessAborted(overrun));
      return cache.endTerm(overrun);
    },
    onReleased(failure) {
      // Only now, so that the Lease is free before a fatal failure begins the stop.
      if (failure) manager.report(failure);
      if (!manager.signal.aborted) leaderWork.standBy();
      onSettled();
    },
  };
}
