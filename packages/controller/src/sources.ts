import type { InformerEvent } from '@keelson/cache';
import { ControllerView, type DeclaredOptions } from '@keelson/cache/internal';
import type { Frozen, KubeObject, ObjectKey, Resource } from '@keelson/client';
import { parseKey, resourceOption } from '@keelson/client/internal';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import { distantOwnerOf } from './apply/distant.js';
import { ownerOf, refersTo } from './apply/ownership.js';
import { beginsDeletion, previousOf } from './filter.js';
import type { ControllerOptions, Owned, Readable, Watched } from './options.js';
import type { OwnedKind } from './owned-kinds.js';
import { readinessOf } from './readiness.js';

/** An informer other than the controller's own, and how its objects lead to those that are reconciled. */
export interface Source extends OwnedKind {
  readonly owned: boolean;
  visitKeys(event: InformerEvent<KubeObject>, visit: (key: ObjectKey) => void): void;
}

type Declare = (resource: Resource, options: DeclaredOptions) => ControllerView;

export const SCOPE_RULES = {
  namespaces: option.any,
  labelSelector: option.any,
  fieldSelector: option.any,
  filter: option.function,
};

/** Declares the informers of `owns` and `watches`. */
export function declareSources(
  primary: Resource,
  options: ControllerOptions<KubeObject>,
  { name, fieldManagers }: { readonly name: string; readonly fieldManagers: readonly string[] },
  declare: Declare,
): Source[] {
  const rules = { ...SCOPE_RULES, resource: resourceOption, metadataOnly: option.any, optional: option.boolean };
  const owned = (options.owns ?? []).map((entry): Watched & Pick<Owned, 'anyNamespace'> => {
    const given = (resourceOption(entry) ? entry : { resource: entry }) as Owned;
    checkOptions(`controller "${name}": owns`, given, { ...rules, anyNamespace: option.boolean });
    // Other children live in their owners' namespaces, so rights there are enough.
    const namespaces = given.resource.scope === 'Namespaced' && !given.anyNamespace ? options.namespaces : undefined;
    // An owner reference reaches all children of a cluster-scoped owner.
    const anyNamespace = given.anyNamespace && primary.scope === 'Namespaced';
    return { namespaces, ...given, anyNamespace, map: (child) => keyOfOwner(primary, child, anyNamespace) };
  });
  for (const given of options.watches ?? []) {
    const kind = ControllerView.of(given?.resource) ? { resource: option.any, filter: option.function } : rules;
    checkOptions(`controller "${name}": watches`, given, { ...kind, map: option.required(option.function) });
  }
  const all: typeof owned = [...owned, ...(options.watches ?? [])];
  return all.map(({ resource, map, filter, anyNamespace = false, ...scope }, index): Source => {
    const isOwned = index < owned.length;
    const declared = isOwned
      ? { ...scope, role: 'owned' as const, ...(!scope.metadataOnly && { fieldManagers }) }
      : scope;
    const view = ControllerView.of(resource) ?? declare(resource as Resource, declared);
    const { informer } = view;
    return {
      view,
      owned: isOwned,
      anyNamespace,
      metadataOnly: scope.metadataOnly ?? false,
      selective: Boolean(scope.labelSelector ?? scope.fieldSelector),
      visitKeys(event, visit) {
        const isFiltered = filter && event.type !== 'deleted' && !beginsDeletion(event);
        const isAwaited = () => isOwned && !scope.metadataOnly && changesReadiness(event);
        if (isFiltered && !filter(event.object, previousOf(informer, event)) && !isAwaited()) return;
        const visitAll = (object: Frozen<KubeObject>) => [map(object) ?? []].flat().forEach((key) => visit(key));
        // A throw over one version, which may be invalid, must not lose the keys of the other.
        try {
          if (event.type === 'updated') visitAll(event.previous);
        } catch (error) {
          if (event.type === 'updated' && !informer.whyInvalid(event.previous)) throw error;
        } finally {
          visitAll(event.object);
        }
      },
    };
  });
}

/** Declares the informers of `reads`, which only tell when an object has changed. */
export function declareReads(options: ControllerOptions<KubeObject>, name: string, declare: Declare) {
  return (options.reads ?? []).map((entry) => {
    const given = (resourceOption(entry) ? entry : { resource: entry }) as Readable;
    checkOptions(`controller "${name}": reads`, given, {
      resource: resourceOption,
      namespaces: option.any,
      optional: option.boolean,
      hold: option.boolean,
    });
    if (given.hold && !options.finalizer) {
      throw new TypeError(`controller "${name}": hold needs a finalizer, since it keeps an object for the clean-up`);
    }
    const { resource, optional, namespaces = resource.scope === 'Namespaced' ? options.namespaces : undefined } = given;
    const view = declare(resource, { namespaces, optional, metadataOnly: true, transform: identityOnly });
    return { view, hold: given.hold };
  });
}

/** A pass may be waiting for that, so no filter hides it. */
function changesReadiness(event: InformerEvent<KubeObject>): boolean {
  const judge = (object: Frozen<KubeObject>) => JSON.stringify(readinessOf(object, { hasStatus: true }));
  return event.type === 'updated' && judge(event.object) !== judge(event.previous);
}

/** It leaves out the annotations, where `kubectl apply` keeps a copy of a Secret's data. */
export function identityOnly({ apiVersion, kind, metadata }: KubeObject): KubeObject {
  const { name, namespace, uid, resourceVersion, creationTimestamp, deletionTimestamp, finalizers } = metadata;
  return {
    apiVersion,
    kind,
    metadata: { name, namespace, uid, resourceVersion, creationTimestamp, deletionTimestamp, finalizers },
  };
}

function keyOfOwner(primary: Resource, child: Frozen<KubeObject>, anyNamespace = false): ObjectKey | undefined {
  const distant = anyNamespace && distantOwnerOf(child, primary);
  if (distant) return parseKey(distant);
  const owner = ownerOf(child);
  if (!owner || owner.namespace || !refersTo(owner, primary)) return undefined;
  return { name: owner.name, namespace: primary.scope === 'Namespaced' ? child.metadata.namespace : undefined };
}
