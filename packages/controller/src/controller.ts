import type { Informers } from '@keelson/cache';
import { ControllerView, type DeclaredOptions } from '@keelson/cache/internal';
import { KubeEvent, type Access, type Client, type KubeObject, type ObjectKey, type Resource } from '@keelson/client';
import { accessIn, resourceName, resourceOption } from '@keelson/client/internal';
import { onAbort, type Runnable, type Telemetry } from '@keelson/lifecycle';
import { checkOptions, option, ownMetrics, resolveTelemetry } from '@keelson/lifecycle/internal';
import { Applier } from './apply/apply.js';
import { isBuiltIn } from './built-in.js';
import type { EventRecorder } from './events/recorder.js';
import { Loop, type Wiring } from './loop.js';
import { createControllerMetrics } from './metrics.js';
import type { ControllerOptions } from './options.js';
import { declareSources, finalizersOnly, SCOPE_RULES, type Source } from './sources.js';

/** What a controller is built on. */
export interface ControllerHost {
  readonly cache: Informers;
  /** The operator's name. A controller's field manager is `<operator>/<controller>`. */
  readonly operator: string;
  /** Without one, Events are only logged. */
  readonly recorder?: EventRecorder;
  readonly telemetry?: Partial<Telemetry>;
}

/** A runnable: add it to a group whose context has the `client` that the cache observes, or one derived from it. */
export interface Controller<Extra = object> extends Runnable<{ readonly client: Client } & Extra> {
  /** Asks for a pass over an object, from outside. While the controller is not running, its next start sees to that. */
  trigger(key: ObjectKey): void;
  /** The rights that its helpers need, on top of its informers'. */
  access(): Access[];
}

const FINALIZER_NAME = /^[a-z0-9]([-.a-z0-9]*[a-z0-9])?\/[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;

/** Declares the controller's informers, and starts nothing. */
export function createController<T extends KubeObject, Extra = object>(
  resource: Resource<T>,
  options: ControllerOptions<T, Extra>,
  host: ControllerHost,
): Controller<Extra> {
  return declareController(resource, options as unknown as ControllerOptions<KubeObject>, host, '');
}

/** Each run makes a `Loop`, and throws it away. `prefix` goes before its name, but not before that of its field manager. */
export function declareController(
  resource: Resource,
  options: ControllerOptions<KubeObject>,
  host: ControllerHost,
  prefix: string,
) {
  const ownName = checkedName(resource, options);
  const name = prefix + ownName;
  const { concurrency = 1, timeoutMs = 300_000, finalizer } = options;
  const telemetry = resolveTelemetry(host.telemetry);
  const { clock } = telemetry;
  const fieldManager = `${host.operator}/${ownName}`;
  const released = new AbortController();
  const wiring = wire(resource, options, { name, fieldManager, released }, host);
  const series = ownMetrics(telemetry.metrics);
  let loop: Loop | undefined;
  const metrics = createControllerMetrics(series, name, {
    concurrency,
    depth: (priority) => loop?.workers.queue.depth(priority) ?? 0,
    runningMs: () => loop?.workers.runningMs() ?? [],
  });
  const others = (options.needs ?? []).filter((need) => !wiring.views.some(({ informer }) => informer === need));

  const controller: Controller = {
    name,
    kind: 'controller',
    needs: [...wiring.views.map((view) => view.usable), ...others],
    pause: async (resumed) => loop?.workers.pause(resumed),
    details: () => loop?.details() ?? {},
    trigger: (key) => loop?.trigger(key),
    access: () => accessOf(wiring),
    async run({ signal, overrun, ready, degraded, log: groupLog, ...extra }) {
      const log = groupLog.child({ controller: name });
      const context = { ...extra, client: extra.client.derive({ fieldManager }) };
      await options.preflight?.({ ...context, client: context.client.derive({ signal }), signal, log });
      signal.throwIfAborted();
      const settings = { concurrency, timeoutMs, overrun, degraded, metrics, clock, log };
      const running = (loop = new Loop(wiring, context, settings));
      ready();
      running.showTrouble();
      await new Promise((resolve) => onAbort(signal, () => resolve(running.stop())));
      loop = undefined;
    },
  };
  const release = () => {
    released.abort();
    series.removeAll();
  };
  return {
    ...controller,
    release,
    finalizer: finalizer && { name: finalizer.name, resource, namespaces: wiring.view.namespaces },
  };
}

function checkedName(resource: Resource, options: ControllerOptions<KubeObject>): string {
  checkOptions('controller', { resource }, { resource: resourceOption });
  const name = options?.name ?? resource.plural;
  checkOptions(`controller "${name}"`, options, {
    ...SCOPE_RULES,
    name: option.text,
    reconcile: option.required(option.function),
    finalizer: option.object,
    onDeleted: option.function,
    owns: option.array,
    watches: option.array,
    formerFieldManagers: option.rule(
      'an array of field manager names',
      (value) => Array.isArray(value) && value.every((item) => typeof item === 'string' && item !== ''),
    ),
    needs: option.prerequisites,
    preflight: option.function,
    concurrency: option.count,
    resyncMs: option.delay,
    timeoutMs: option.duration,
    onFailure: option.policy,
  });
  if (options.finalizer) {
    const qualified = option.rule("a name such as 'example.com/cleanup'", (value) =>
      FINALIZER_NAME.test(String(value)),
    );
    checkOptions(`controller "${name}": finalizer`, options.finalizer, {
      name: option.required(qualified),
      cleanup: option.required(option.function),
    });
  }
  return name;
}

function wire(
  resource: Resource,
  options: ControllerOptions<KubeObject>,
  { name, fieldManager, released }: { name: string; fieldManager: string; released: AbortController },
  { cache, recorder }: ControllerHost,
): Wiring {
  const { namespaces, labelSelector, fieldSelector, finalizer, onFailure } = options;
  const formerFieldManagers = (options.formerFieldManagers ?? []).filter((former) => former !== fieldManager);
  const declare = (kind: Resource, scope: DeclaredOptions) => {
    const use: DeclaredOptions = { ...scope, usedBy: name, onFailure, signal: released.signal };
    return cache.informer(kind, use);
  };
  try {
    const informer = declare(resource, { namespaces, labelSelector, fieldSelector });
    const fieldManagers = [fieldManager, ...formerFieldManagers];
    const sources = declareSources(resource, options, { name, fieldManagers }, declare);
    const owned = sources.filter((source) => source.owned);
    const applier = new Applier(fieldManager, formerFieldManagers, owned);
    const unselected = { namespaces, metadataOnly: true, transform: finalizersOnly };
    const finalizers = ControllerView.of(
      finalizer && (labelSelector || fieldSelector) && declare(resource, unselected),
    );
    const view = ControllerView.of(informer)!;
    const needed = (options.needs ?? []).map((need) => ControllerView.of(need));
    // An outage in another cluster must hold up nothing here.
    const views = [view, ...sources.map((source) => source.view), finalizers, ...needed].filter(
      (other): other is ControllerView => other?.cluster === view.cluster,
    );
    return {
      resource,
      options,
      informer,
      view,
      views,
      finalizers,
      sources,
      applier,
      recorder,
      serves: (kind) => serves(sources, kind),
    };
  } catch (error) {
    // A controller that was refused leaves no informer behind.
    released.abort();
    throw error;
  }
}

function serves(sources: readonly Source[], resource: Resource): boolean {
  const isIt = (other: Resource) => other.plural === resource.plural && other.apiVersion === resource.apiVersion;
  const source = sources.find(({ view }) => isIt(view.resource));
  if (source) return source.view.isServed;
  throw new TypeError(`serves(${resourceName(resource)}) needs that kind in owns or watches, with optional: true`);
}

function accessOf({ resource, options, view, sources, recorder }: Wiring): Access[] {
  const where = accessIn(view.namespaces);
  const owned = sources.filter((source) => source.owned);
  const own = (needed: unknown, verb: string, subresource?: string): Access[] =>
    needed ? [{ resource, subresource, verbs: [verb], ...where }] : [];
  // The Events of a cluster-scoped object go to `default`.
  const events = {
    resource: KubeEvent,
    verbs: ['create', 'patch'],
    ...(resource.scope === 'Cluster' ? { namespaces: ['default'] } : where),
  };
  return [
    // A built-in kind's status belongs to its own controller.
    ...own(resource.status ?? !isBuiltIn(resource), 'patch', 'status'),
    ...own(options.finalizer, 'patch'),
    // Some clusters ask this of whoever sets `blockOwnerDeletion`, and `delete` of whoever changes a child's owner.
    ...own(owned.length > 0, 'update', 'finalizers'),
    ...owned.map(({ view }) => ({
      resource: view.resource,
      verbs: ['create', 'patch', 'delete'],
      ...accessIn(view.namespaces),
    })),
    ...(recorder ? [events] : []),
  ];
}
