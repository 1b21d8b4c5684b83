import { ConfigError } from '@keelson/client';
import { abortable, linkSignals, onAbort, pause, type Scope, type ServiceOptions } from '@keelson/lifecycle';
import { defer, toError } from '@keelson/lifecycle/internal';
import type { Parts } from './parts.js';
import { serveTerms } from './terms.js';

/** The order in which a manager starts and stops. `started` resolves once `onStartFailures` has let the start stand. */
export function createSequence(parts: Parts, started: () => Promise<void>): Pick<ServiceOptions, 'start' | 'stop'> {
  const { client, cache, hooks, webhooks, probeServer, metricsServer, replicaRunnables, replicaControllers } = parts;
  const { clock, status } = parts.telemetry;
  const context = (signal: AbortSignal) => ({ client: client.derive({ signal }) });
  const drain = linkSignals();
  let terms: Promise<void> | undefined;
  let admitting = false;
  let unreadySince = 0;
  let begun = false;

  return {
    async start(scope) {
      begun = true;
      onAbort(scope.signal, () => (unreadySince = clock.now()));
      await step(scope, 'probes', probeServer?.start());
      await step(scope, 'metrics', metricsServer?.start());
      await step(scope, 'kubeconfig', client.defaultNamespace(scope).catch(onlyConfigErrors));
      const hasWebhooks = webhooks.routes().length > 0;
      if (hasWebhooks) await step(scope, 'webhooks', webhooks.start(scope));
      const wait = { client, access: [...cache.access(), ...parts.access()], signal: scope.signal };
      await step(
        scope,
        'webhooks',
        webhooks.awaitConversion({ ...wait, onUnreachable: parts.status.readyWhileStarting }),
      );

      await hooks.run('beforeCacheSync', context, scope);
      await cache.start(scope);
      if (parts.electsByDefault)
        await step(scope, 'leader-election', parts.elector.checkAccess(scope.signal).catch(explainDefault));
      await hooks.run('afterCacheSync', context, scope);
      webhooks.open();
      admitting = hasWebhooks;
      await Promise.all([replicaRunnables.start(scope, { client }), replicaControllers.start(scope, { client })]);

      const firstTerm = defer();
      const eligible = parts.election ? started() : Promise.resolve();
      terms = serveTerms(parts, { ...scope, eligible, drain: drain.signal, onSettled: firstTerm.resolve }).catch(
        (thrown) => scope.report({ component: 'leader-election', error: toError(thrown), action: 'fail' }),
      );
      if (parts.election) return;
      // Readiness never waits for a term, though with no election start() does.
      scope.signal.throwIfAborted();
      status.service({ state: 'running' });
      await abortable(firstTerm.promise, scope.signal);
    },

    async stop(scope) {
      const { overrun, signal: deadline } = scope;
      hooks.close('beforeCacheSync', 'afterCacheSync', 'beforeLeaderCacheSync', 'afterLeaderCacheSync');
      if (begun)
        await scope.finish('beforeShutdown', hooks.run('beforeShutdown', context, { ...scope, signal: overrun }));

      drain.abort();
      await scope.finish(
        'controllers',
        Promise.all([terms ?? parts.leaderWork.stop(), replicaControllers.stop(), hooks.settled()]),
      );
      hooks.close('leadershipEnded');
      if (admitting) await pause(unreadySince + parts.shutdownDelayMs - clock.now(), overrun, clock);

      await scope.finish('runnables', replicaRunnables.stop());
      await scope.finish('webhooks', webhooks.stop());
      await scope.finish('cache', cache.stop());
      await scope.finish('events', parts.recorder.stop());
      if (begun)
        await scope.finish('afterShutdown', hooks.run('afterShutdown', context, { ...scope, overrun: deadline }));
      hooks.close('beforeShutdown', 'afterShutdown');
      client.close();
      await scope.finish('probes', Promise.all([probeServer?.stop(), metricsServer?.stop()]));
    },
  };
}

/** A step with no failure policy: nothing can work without it. */
async function step(scope: Scope, component: string, work: Promise<unknown> | undefined): Promise<void> {
  await work?.catch((thrown) => {
    if (!scope.signal.aborted) scope.report({ component, error: toError(thrown), action: 'fail' });
  });
  scope.signal.throwIfAborted();
}

function explainDefault(cause: Error): never {
  const fix = 'generate and apply the manifests again, or set leaderElection: false if two replicas may work at once';
  throw new Error(`a manager in a pod elects a leader, but ${cause.message}: ${fix}`, { cause });
}

/** A plugin or token file that fails now may work later, and whatever needs it will say so. */
function onlyConfigErrors(error: unknown): void {
  if (error instanceof ConfigError) throw error;
}
