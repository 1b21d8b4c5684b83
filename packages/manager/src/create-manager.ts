import type { Access, FinalizerDeclaration, KubeObject, Resource } from '@keelson/client';
import { createController, type ControllerOptions } from '@keelson/controller';
import type { HookOptions } from '@keelson/hooks';
import { leaseAccess } from '@keelson/leader-election';
import { createService, type Prerequisite, type Runnable, type RunnableOptions } from '@keelson/lifecycle';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import type { Checkpoints, ReplicaContext } from './checkpoints.js';
import type { ControllerHandle, Manager } from './manager.js';
import { checkNeeds, type RunOn } from './needs.js';
import { checkManagerOptions, type ManagerOptions } from './options.js';
import { createParts, type Parts } from './parts.js';
import { createSequence } from './sequence.js';

type Placement = { readonly runOn?: RunOn };

const runOnRule = option.oneOf('every-replica', 'leader');

/** Opens no socket, timer or file until `start()` or `run()`. */
export function createManager(options: ManagerOptions): Manager {
  checkManagerOptions(options);
  const parts = createParts(options, () => access);
  const { name, client, cache, hooks, status, recorder, webhooks, telemetry, shutdownGraceMs } = parts;
  const { onStartFailures } = options;
  const sequence = createSequence(parts, (): Promise<void> => service.start());
  const service = createService({ name, ...sequence, onStartFailures, shutdownGraceMs, telemetry });
  const access: Access[] = [];
  const finalizers: FinalizerDeclaration[] = [];
  const runnables = new Map<Prerequisite, RunOn>();
  let hasLeaderHooks = false;

  function checkAddable(component: string, runOn: RunOn, ...needs: RunnableOptions['needs'][]): void {
    const { state, components } = status.snapshot();
    if (['stopping', 'stopped', 'failed'].includes(state))
      throw new Error(`cannot add "${component}": ${name} is ${state}`);
    if (components.some((other) => other.name === component)) {
      throw new Error(`a component named "${component}" has already been added: give this one another name`);
    }
    for (const list of needs) checkNeeds(`"${component}"`, runOn, list, runnables);
  }

  function add(runnable: Runnable<ReplicaContext>, given: RunnableOptions & Required<Placement>): Prerequisite {
    const { runOn, ...rest } = given ?? {};
    checkOptions(`runnable "${runnable?.name}"`, { runOn }, { runOn: option.required(runOnRule) });
    checkAddable(runnable?.name, runOn, runnable?.needs, rest.needs);
    const added = (runOn === 'leader' ? parts.leaderWork : parts.replicaRunnables).add(runnable, rest);
    runnables.set(added, runOn);
    return added;
  }

  function controller(
    resource: Resource,
    given: ControllerOptions<KubeObject> & Placement & Pick<RunnableOptions, 'critical'>,
  ): ControllerHandle {
    const { runOn = 'leader', critical, ...rest } = given ?? {};
    const component = rest.name ?? resource?.plural;
    checkOptions(`controller "${component}"`, { runOn, critical }, { runOn: runOnRule, critical: option.boolean });
    checkAddable(component, runOn, rest.needs);
    const created = createController(resource, rest, { cache, operator: name, recorder, telemetry });
    const group = runOn === 'leader' ? parts.leaderWork : parts.replicaControllers;
    access.push(...created.access());
    if (rest.finalizer) finalizers.push({ name: rest.finalizer.name, resource, namespaces: rest.namespaces });
    const added = group.add(created, { onFailure: rest.onFailure, critical });
    runnables.set(added, runOn);
    return Object.assign(added, { trigger: created.trigger });
  }

  function checkHook(at: keyof Checkpoints, hook: string, given: HookOptions | undefined): HookOptions | undefined {
    // With no election, only a failure brings a second term.
    const isLast = !parts.election && at === 'beforeLeaderCacheSync';
    if (isLast && status.snapshot().checkpoints.some((passed) => passed.name === at)) {
      throw new Error(`cannot add the hook "${hook}": ${at} will not come again`);
    }
    checkNeeds(`hook "${hook}" at ${at}`, at, given?.needs, runnables);
    hasLeaderHooks ||= at === 'beforeLeaderCacheSync' || at === 'afterLeaderCacheSync';
    return given;
  }

  function routes(): Manager['webhooks'] {
    const { state } = status.snapshot();
    if (state !== 'pending') throw new Error('webhook routes must be declared before the manager starts');
    return webhooks;
  }

  return {
    ...service,
    client: client.derive({ guard: () => parts.guards.forEach((guard) => guard()) }),
    cache: { informer: cache.informer },
    hooks: {
      on: (at, hook, handler, given) => hooks.on(at, hook, handler, checkHook(at, hook, given)),
      provide: (at, hook, handler, given) => hooks.provide(at, hook, handler, checkHook(at, hook, given)),
    },
    webhooks: {
      validate: (...route) => routes().validate(...route),
      mutate: (...route) => routes().mutate(...route),
      convert: (...route) => routes().convert(...route),
    },
    events: { about: recorder.about },
    status,
    metrics: parts.metrics,
    get ports() {
      return portsOf(parts, options);
    },
    add: add as Manager['add'],
    controller: controller as Manager['controller'],
    requires: (...more) => void access.push(...more),
    declarations: () => ({
      ...declarationsOf(parts, options, access),
      hasLeaderWork: hasLeaderHooks || [...runnables.values()].includes('leader'),
      finalizers,
    }),
  };
}

function portsOf({ probeServer, metricsServer, webhooks }: Parts, options: ManagerOptions): Manager['ports'] {
  return {
    probes: probeServer?.port,
    metrics: options.metrics && (metricsServer ?? probeServer)?.port,
    webhooks: webhooks.routes().length > 0 ? webhooks.port : undefined,
  };
}

function declarationsOf(parts: Parts, options: ManagerOptions, access: readonly Access[]) {
  const { name, lease, webhooks, shutdownGraceMs } = parts;
  const ports = portsOf(parts, options);
  const certificateDirectory = options.webhooks?.certificates?.directory;
  const webhookAccess = ports.webhooks === undefined ? [] : webhooks.access();
  return {
    name,
    access: [
      ...parts.cache.access(),
      ...access,
      ...parts.recorder.access(),
      ...(lease ? leaseAccess(lease) : []),
      ...webhookAccess,
    ],
    leaderElection: lease,
    probesPort: ports.probes,
    metricsPort: ports.metrics,
    webhooks:
      ports.webhooks === undefined
        ? undefined
        : { port: ports.webhooks, routes: webhooks.routes(), certificateDirectory },
    shutdownGraceMs,
  };
}
