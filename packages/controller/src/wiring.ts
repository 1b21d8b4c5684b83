import type { Informer, Informers } from '@keelson/cache';
import { ControllerView, type DeclaredOptions } from '@keelson/cache/internal';
import { KubeEvent, type Access, type KubeObject, type Resource } from '@keelson/client';
import { accessIn, resourceName, type FinalizerDeclaration } from '@keelson/client/internal';
import type { Telemetry } from '@keelson/lifecycle';
import { Applier } from './apply/apply.js';
import { suffixOf } from './apply/child.js';
import { Fights } from './apply/fights.js';
import { isBuiltIn } from './built-in.js';
import type { EventRecorder } from './events/recorder.js';
import type { ControllerOptions } from './options.js';
import { Holds } from './outside/holds.js';
import { Throttles } from './outside/throttles.js';
import { OwnedKinds } from './owned-kinds.js';
import type { ChildrenHost } from './pass-children.js';
import { Pruner } from './prune.js';
import { declareReads, declareSources, identityOnly, type Source } from './sources.js';

/** What a controller's declaration comes to. It lasts until the controller is removed. */
export interface Wiring extends ChildrenHost {
  readonly resource: Resource;
  readonly options: ControllerOptions<KubeObject>;
  readonly informer: Informer;
  readonly view: ControllerView;
  /** Whether the cache may lack the status of its objects. */
  readonly isPartial: boolean;
  /** What it puts on its objects: the author's finalizer, and the runtime's if they can have distant children. */
  readonly finalizerNames: readonly string[];
  /** The finalizers of all objects of the kind, for a controller that has both a finalizer and a selector. */
  readonly finalizers: ControllerView | undefined;
  readonly sources: readonly Source[];
  readonly reads: readonly ControllerView[];
  /** Every informer of its cluster that a pass may read, beginning with `view`. */
  readonly views: readonly ControllerView[];
  readonly shard?: { readonly index: number; readonly count: number };
  readonly holds: Holds | undefined;
  readonly throttles: Throttles;
  readonly fights: Fights;
  readonly recorder: EventRecorder | undefined;
  readonly serves: (resource: Resource) => boolean;
}

interface Identity {
  readonly name: string;
  readonly fieldManager: string;
  readonly runOn: 'shard' | undefined;
  /** Lets go of the informers. */
  readonly released: AbortSignal;
}

export function wire(
  resource: Resource,
  options: ControllerOptions<KubeObject>,
  { name, fieldManager, runOn, released }: Identity,
  {
    cache,
    recorder,
    telemetry,
  }: { readonly cache: Informers; readonly recorder?: EventRecorder; readonly telemetry: Telemetry },
): Wiring {
  const { namespaces, labelSelector, fieldSelector, metadataOnly, transform, finalizer, onFailure } = options;
  const declare = (kind: Resource, scope: DeclaredOptions) => {
    const use: DeclaredOptions = { ...scope, ...(scope.role && { runOn }), usedBy: name, onFailure, signal: released };
    return ControllerView.of(cache.informer(kind, use))!;
  };
  const managers = {
    own: fieldManager,
    former: (options.formerFieldManagers ?? []).filter((other) => other !== fieldManager),
  };
  const view = declare(resource, {
    namespaces,
    labelSelector,
    fieldSelector,
    metadataOnly,
    transform,
    role: 'reconciled',
  });
  const sources = declareSources(
    resource,
    options,
    { name, fieldManagers: [managers.own, ...managers.former] },
    declare,
  );
  const readable = declareReads(options, name, declare);
  const reads = readable.map((entry) => entry.view);
  const held = readable.filter(({ hold }) => hold).map((entry) => entry.view);
  const forChildren =
    sources.some(({ anyNamespace }) => anyNamespace) && `keelson.dev/children-${suffixOf(fieldManager)}`;
  const finalizerNames = [finalizer?.name, forChildren].filter((each) => typeof each === 'string');
  if (options.release && finalizerNames.length === 0) {
    throw new TypeError(`controller "${name}": release needs a finalizer, which is what marks an object as its own`);
  }
  const seesAll = finalizerNames.length === 0 || !(labelSelector || fieldSelector);
  const finalizers = seesAll
    ? undefined
    : declare(resource, { namespaces, metadataOnly: true, transform: identityOnly });
  const others = [...sources.map((source) => source.view), ...reads];
  const needed = (options.needs ?? []).map((need) => ControllerView.of(need));
  const owned = new OwnedKinds(
    resource,
    sources.filter((source) => source.owned),
    managers,
    released,
  );
  const fights = new Fights(fieldManager, telemetry.clock, (fight) =>
    telemetry.log.warn(
      { controller: name, ...fight },
      'another writer keeps changing fields that this controller applies',
    ),
  );
  return {
    resource,
    options,
    fights,
    informer: view.informer,
    view,
    isPartial: Boolean(metadataOnly || transform),
    finalizerNames,
    finalizers,
    sources,
    reads,
    holds:
      held.length > 0
        ? new Holds({ fieldManager, owners: view, ownersFinalizer: finalizer!.name, views: held, released })
        : undefined,
    throttles: new Throttles(options, view.informer, telemetry.clock),
    // An outage in another cluster must hold up nothing here.
    views: [view, ...others, finalizers, ...needed].filter(
      (other): other is ControllerView => other?.cluster === view.cluster,
    ),
    owned,
    applier: new Applier(managers, owned, fights),
    pruner: new Pruner(owned, managers),
    recorder,
    serves({ plural, group, apiVersion }) {
      const found = others.find(
        (other) => other.resource.plural === plural && other.resource.apiVersion === apiVersion,
      );
      if (found) return found.isServed;
      throw new TypeError(
        `serves(${resourceName({ plural, group })}) needs that kind in owns, watches or reads, with optional: true`,
      );
    },
  };
}

/** For the run of one shard. It sees only its own objects, and waits for its own catch-up. */
export function inShard(wiring: Wiring, context: object): Wiring {
  const { term } = context as { readonly term: { readonly shard: Wiring['shard'] } };
  const view = wiring.view.inShard(term, { alone: true });
  return {
    ...wiring,
    shard: term.shard,
    view,
    informer: view.informer,
    finalizers: wiring.finalizers?.inShard(term),
    sources: wiring.sources.map((source) => ({ ...source, view: source.view.inShard(term) })),
    reads: wiring.reads.map((read) => read.inShard(term)),
    views: [view, ...wiring.views.slice(1).map((other) => other.inShard(term))],
  };
}

export function finalizersOf({ view, finalizerNames, holds }: Wiring): FinalizerDeclaration[] {
  const on = ({ resource, namespaces }: ControllerView, name: string) => ({ name, resource, namespaces });
  return [
    ...finalizerNames.map((name) => on(view, name)),
    ...(holds?.views.map((held) => on(held, holds.finalizer)) ?? []),
  ];
}

/** The rights that a controller's helpers need, on top of its informers'. */
export function accessOf(wiring: Wiring): Access[] {
  const { resource, options, view, finalizerNames, owned, reads, holds, recorder } = wiring;
  const where = accessIn(view.namespaces);
  const own = (needed: unknown, verb: string, subresource?: string): Access[] =>
    needed ? [{ resource, subresource, verbs: [verb], ...where }] : [];
  const to = (verbs: string[]) => (other: ControllerView) => ({
    resource: other.resource,
    verbs,
    ...accessIn(other.namespaces),
  });
  const children = [...owned].map((kind) => kind.view);
  // The Events of a cluster-scoped object go to `default`.
  const ofEvents = resource.scope === 'Cluster' ? { namespaces: ['default'] } : where;
  return [
    // A built-in kind's status belongs to its own controller.
    ...own(resource.status ?? (options.standardStatus || !isBuiltIn(resource)), 'patch', 'status'),
    ...own(finalizerNames.length > 0, 'patch'),
    // Some clusters ask this of whoever sets `blockOwnerDeletion`, and `delete` of whoever changes a child's owner.
    ...own(children.length > 0, 'update', 'finalizers'),
    ...children.map(to(['create', 'patch', 'delete'])),
    ...reads.map(to(['get'])),
    ...(holds?.views.map(to(['patch'])) ?? []),
    ...(recorder ? [{ resource: KubeEvent, verbs: ['create', 'patch'], ...ofEvents }] : []),
  ];
}
