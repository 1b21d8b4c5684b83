import { checkKubeconfig } from '@keelson/client/internal';
import { abortable, type Scope, type ServiceOptions } from '@keelson/lifecycle';
import { defer, essentialStep, unlessAborted, watchEventLoop } from '@keelson/lifecycle/internal';
import type { Parts } from './parts.js';
import { termWork } from './terms.js';

type Sequence = Pick<ServiceOptions, 'start' | 'onStopping' | 'stop'>;

/** The order in which a manager starts and stops. `started` resolves once `onStartFailures` has let the start stand. */
export function createSequence(parts: Parts, started: () => Promise<void>): Sequence {
  const { client, cache, hooks, webhooks, election, probeServer, metricsServer } = parts;
  const { runnables, replicaControllers, leaderWork, shards } = parts;
  const { clock, status } = parts.telemetry;
  const context = (signal: AbortSignal) => ({ client: client.derive({ signal }) });
  const drain = new AbortController();
  let terms: Promise<unknown> | undefined;
  let unreadySince = 0;
  /** Present once the start has begun. */
  let stopWatching: (() => void) | undefined;

  async function lead(scope: Scope, onSettled: () => void): Promise<void> {
    leaderWork.standBy();
    shards?.runnables.standBy();
    if (election.elects) await abortable(started(), scope.signal);
    await election.serve(termWork(parts, scope, onSettled), { ...scope, drain: drain.signal }, shards?.work(scope));
  }

  return {
    async start(scope) {
      stopWatching = watchEventLoop(parts.telemetry, election.dangerousStallMs);
      webhooks.seal();
      await essentialStep(scope, 'probes', probeServer?.start());
      await essentialStep(scope, 'metrics', metricsServer?.start());
      await essentialStep(scope, 'kubeconfig', checkKubeconfig(client, scope.signal));
      const conversion = { access: parts.access(), onUnreachable: parts.status.readyWhileStarting };
      await essentialStep(scope, 'webhooks', webhooks.start(scope, conversion));
      await hooks.run('beforeCacheSync', context, scope);
      await cache.start(scope);
      await essentialStep(scope, 'leader-election', election.checkAccess(scope.signal));
      await hooks.run('afterCacheSync', context, scope);
      webhooks.open();
      await Promise.all([runnables.start(scope, { client }), replicaControllers.start(scope, { client })]);

      const firstTerm = defer();
      terms = essentialStep(scope, 'leader-election', lead(scope, firstTerm.resolve)).catch(
        unlessAborted(scope.signal),
      );
      if (election.elects) return;
      // Readiness never waits for a term, though with no election start() does.
      scope.signal.throwIfAborted();
      status.service({ state: 'running' });
      await abortable(firstTerm.promise, scope.signal);
    },

    onStopping() {
      unreadySince = clock.now();
      webhooks.seal();
      parts.stopping.abort();
    },

    async stop(scope) {
      const { overrun, signal: deadline, finish } = scope;
      const begun = Boolean(stopWatching);
      stopWatching?.();
      hooks.close('beforeCacheSync', 'afterCacheSync', 'beforeLeaderCacheSync', 'afterLeaderCacheSync');
      if (begun) await finish('beforeShutdown', hooks.run('beforeShutdown', context, { ...scope, signal: overrun }));
      drain.abort();
      const leaderStopped = Promise.resolve(terms).then(leaderWork.stop).then(shards?.runnables.stop);
      await finish('controllers', Promise.all([leaderStopped, replicaControllers.stop(), hooks.settled()]));
      hooks.close('leadershipEnded');
      await webhooks.lingerUntil(unreadySince + parts.shutdownDelayMs, overrun);
      await finish('runnables', runnables.stop());
      await finish('webhooks', webhooks.stop());
      await finish('cache', cache.stop());
      await finish('events', Promise.all([parts.recorder.stop(), parts.clusters.stopEvents()]));
      if (begun) await finish('afterShutdown', hooks.run('afterShutdown', context, { ...scope, overrun: deadline }));
      hooks.close('beforeShutdown', 'afterShutdown');
      parts.clusters.close();
      client.close();
      await finish('probes', Promise.all([probeServer?.stop(), metricsServer?.stop()]));
    },
  };
}
