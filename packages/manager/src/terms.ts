import type { Tenure } from '@keelson/leader-election';
import { abortable, linkSignals, onAbort, whenAborted, type Scope, type Verdict } from '@keelson/lifecycle';
import type { Parts } from './parts.js';

export interface TermsScope extends Scope {
  /** No campaign begins before this resolves. */
  readonly eligible: Promise<void>;
  /** Aborts when leader work is to drain, which is after `beforeShutdown`. */
  readonly drain: AbortSignal;
  /** Called when a term has come up, or has failed to. */
  onSettled(): void;
}

/** Campaigns and leads, again and again until the stop. No term begins before the last one's work has settled. */
export async function serveTerms(parts: Parts, scope: TermsScope): Promise<void> {
  parts.leaderWork.standBy();
  await abortable(scope.eligible, scope.signal).catch(unlessAborted(scope.signal));
  while (!scope.signal.aborted) {
    parts.leaderWork.standBy();
    const tenure = await parts.elector.campaign(scope.signal).catch(unlessAborted(scope.signal));
    const failure = tenure && (await serveTerm(parts, tenure, scope));
    // Only now, so that the Lease is free before a fatal failure begins the stop.
    if (failure) scope.report(failure);
    scope.onSettled();
  }
  await parts.leaderWork.stop();
}

async function serveTerm(parts: Parts, tenure: Tenure, scope: TermsScope): Promise<Verdict | undefined> {
  const { client, cache, hooks, leaderWork, guards } = parts;
  const { term } = tenure;
  // Leader work may write through `manager.client`, and nothing tells those writes from others.
  guards.add(tenure.guard);
  const ending = linkSignals(term.signal, scope.drain);
  const undos = [onAbort(scope.overrun, tenure.abandon), watchForWedge(parts, term.signal, ending.signal, scope)];

  const starting = linkSignals(scope.signal, term.signal);
  const failure = await beginTerm(parts, tenure, { ...scope, signal: starting.signal }).catch(
    unlessAborted(starting.signal),
  );
  if (!failure) {
    scope.onSettled();
    await whenAborted(ending.signal);
  }

  ending.abort();
  await leaderWork.stop();
  guards.delete(tenure.guard);
  tenure.end();
  // Work that overran the stop may settle after this checkpoint has been closed.
  await hooks
    .run('leadershipEnded', { client, term }, { ...scope, signal: scope.overrun })
    .catch(unlessAborted(scope.overrun));
  const hint = await cache.endTerm(scope.overrun);
  await tenure.release({ hint, standAside: failure !== undefined });
  undos.forEach((undo) => undo());
  return failure;
}

/** Resolves with the failure that keeps this replica from leading, if any. */
async function beginTerm({ cache, hooks, leaderWork, election }: Parts, tenure: Tenure, scope: Scope) {
  const { term } = tenure;
  const context = (signal: AbortSignal) => ({ term, client: term.client.derive({ signal }) });
  const failure =
    (await hooks.run('beforeLeaderCacheSync', context, scope)) ??
    (await cache.beginTerm(tenure, scope)) ??
    (await hooks.run('afterLeaderCacheSync', context, scope));
  if (failure) return failure;
  if (!election) hooks.close('beforeLeaderCacheSync', 'afterLeaderCacheSync');
  // The term's signal aborts on a loss and when a drain overruns alike.
  await leaderWork.start({ ...scope, overrun: term.signal }, { term, client: term.client });
  return undefined;
}

/** Work that outlasts its term keeps this replica from ever leading again, which only a restart can mend. */
function watchForWedge(parts: Parts, ended: AbortSignal, ending: AbortSignal, scope: Scope): () => void {
  const { shutdownGraceMs, stopsOnLoss, telemetry } = parts;
  let undo = () => {};
  const stopWatching = onAbort(ending, () => {
    if (scope.signal.aborted) return;
    if (ended.aborted && stopsOnLoss)
      return scope.report({ component: 'leader-election', error: ended.reason, action: 'fail' });
    undo = telemetry.clock.setTimer(shutdownGraceMs, () => {
      const error = new Error(`work of an old term has not settled in ${shutdownGraceMs} ms`);
      telemetry.log.error({ err: error }, 'cannot campaign again');
      undo = telemetry.status.wedged('leader-work', error);
    });
  });
  const stopAtOverrun = onAbort(scope.overrun, () => undo());
  return () => [stopWatching, stopAtOverrun, undo].forEach((cancel) => cancel());
}

function unlessAborted(signal: AbortSignal) {
  return (error: unknown): undefined => {
    if (!signal.aborted) throw error;
  };
}
