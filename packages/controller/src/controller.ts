import type { InformerOptions, Informers } from '@keelson/cache';
import type { Access, Client, KubeObject, ObjectKey, Resource } from '@keelson/client';
import { resourceOption } from '@keelson/client/internal';
import { linkSignals, onAbort, type Runnable, type Telemetry } from '@keelson/lifecycle';
import { checkOptions, option, resolveTelemetry } from '@keelson/lifecycle/internal';
import { Applier } from './apply/apply.js';
import { isBuiltIn } from './built-in.js';
import type { EventRecorder } from './events/recorder.js';
import { informersOf, Loop, type Wiring } from './loop.js';
import { createControllerMetrics } from './metrics.js';
import type { ControllerOptions } from './options.js';
import { declareSources, finalizersOnly, SCOPE_RULES } from './sources.js';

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
  typedOptions: ControllerOptions<T, Extra>,
  host: ControllerHost,
): Controller<Extra> {
  const options = typedOptions as unknown as ControllerOptions<KubeObject>;
  const name = checkedName(resource, options);
  const { concurrency = 1, timeoutMs = 300_000 } = options;
  const { metrics: registry, clock } = resolveTelemetry(host.telemetry);
  const fieldManager = `${host.operator}/${name}`;
  const wiring = wire(resource, options, name, fieldManager, host);
  let loop: Loop | undefined;
  const metrics = createControllerMetrics(registry, name, {
    concurrency,
    depth: (priority) => loop?.workers.queue.depth(priority) ?? 0,
    runningMs: () => loop?.workers.runningMs() ?? [],
  });

  return {
    name,
    kind: 'controller',
    needs: [...informersOf(wiring), ...(options.needs ?? [])],
    details: () => loop?.workers.details() ?? {},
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
      await new Promise((resolve) => onAbort(signal, () => resolve(running.stop())));
      loop = undefined;
    },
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
  name: string,
  fieldManager: string,
  { cache, recorder }: ControllerHost,
): Wiring {
  const { namespaces, labelSelector, fieldSelector, finalizer, onFailure } = options;
  const formerFieldManagers = (options.formerFieldManagers ?? []).filter((former) => former !== fieldManager);
  const declared = linkSignals();
  const declare = (kind: Resource, scope?: InformerOptions) =>
    cache.informer(kind, { ...scope, usedBy: name, onFailure, signal: declared.signal });
  try {
    const informer = declare(resource, { namespaces, labelSelector, fieldSelector });
    const fieldManagers = [fieldManager, ...formerFieldManagers];
    const sources = declareSources(resource, options, { name, fieldManagers }, declare as Informers['informer']);
    const owned = sources.filter((source) => source.owned);
    const applier = new Applier(fieldManager, formerFieldManagers, owned);
    const unselected = { namespaces, metadataOnly: true, transform: finalizersOnly };
    const finalizers = finalizer && (labelSelector || fieldSelector) ? declare(resource, unselected) : undefined;
    return { resource, options, informer, finalizers, sources, applier, recorder };
  } catch (error) {
    // A controller that was refused leaves no informer behind.
    declared.abort();
    throw error;
  }
}

function accessOf({ resource, options, sources }: Wiring): Access[] {
  const { namespaces, finalizer } = options;
  const owned = sources.filter((source) => source.owned);
  const own = (needed: unknown, verb: string, subresource?: string): Access[] =>
    needed ? [{ resource, subresource, verbs: [verb], namespaces }] : [];
  return [
    // A built-in kind's status belongs to its own controller.
    ...own(resource.status ?? !isBuiltIn(resource), 'patch', 'status'),
    ...own(finalizer, 'patch'),
    // Some clusters ask this of whoever sets `blockOwnerDeletion`, and `delete` of whoever changes a child's owner.
    ...own(owned.length > 0, 'update', 'finalizers'),
    ...owned.map((child) => ({
      resource: child.resource,
      verbs: ['create', 'patch', 'delete'],
      namespaces: child.namespaces,
    })),
  ];
}
