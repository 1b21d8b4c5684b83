import type { Informer, InformerEvent, Informers } from '@keelson/cache';
import type { Frozen, KubeObject, ObjectKey, Resource } from '@keelson/client';
import { resourceOption } from '@keelson/client/internal';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import { controllerOf, refersTo } from './child.js';
import type { ControllerOptions, Owned, Predicate, Watched } from './options.js';

/** An informer other than the controller's own, and how its objects lead to those that are reconciled. */
export interface Source {
  readonly resource: Resource;
  readonly informer: Informer;
  readonly namespaces: readonly string[] | undefined;
  readonly owned: boolean;
  readonly metadataOnly: boolean;
  /** Whether a selector may keep an object out of the informer. */
  readonly selective: boolean;
  keysFor(event: InformerEvent<KubeObject>): ObjectKey[];
}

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
  name: string,
  declare: Informers['informer'],
): Source[] {
  const rules = { ...SCOPE_RULES, resource: resourceOption, metadataOnly: option.any };
  const owned = (options.owns ?? []).map((entry): Watched => {
    const given = (resourceOption(entry) ? entry : { resource: entry }) as Owned;
    checkOptions(`controller "${name}": owns`, given, rules);
    // Children live in their owners' namespaces, so rights there are enough.
    const namespaces = given.resource.scope === 'Namespaced' ? options.namespaces : undefined;
    return { namespaces, ...given, map: (child) => ownerOf(primary, child) };
  });
  for (const given of options.watches ?? []) {
    checkOptions(`controller "${name}": watches`, given, { ...rules, map: option.required(option.function) });
  }
  return [...owned, ...(options.watches ?? [])].map(({ resource, map, filter, ...scope }, index) => ({
    resource,
    informer: declare(resource, scope),
    namespaces: scope.namespaces,
    owned: index < owned.length,
    metadataOnly: scope.metadataOnly ?? false,
    selective: Boolean(scope.labelSelector ?? scope.fieldSelector),
    keysFor(event) {
      if (!passes(filter, event)) return [];
      const versions = event.type === 'updated' ? [event.previous, event.object] : [event.object];
      return versions.flatMap((object) => map(object) ?? []);
    },
  }));
}

/** No filter can hide that an object is being deleted, or its finalizer would never run. */
export function passes(filter: Predicate<KubeObject> | undefined, event: InformerEvent<KubeObject>): boolean {
  if (!filter || event.type === 'deleted' || event.type === 'resync') return true;
  const previous = event.type === 'updated' ? event.previous : undefined;
  return (
    event.object.metadata.deletionTimestamp !== previous?.metadata.deletionTimestamp || filter(event.object, previous)
  );
}

function ownerOf(primary: Resource, child: Frozen<KubeObject>): ObjectKey | undefined {
  const owner = controllerOf(child);
  if (!owner || !refersTo(owner, primary)) return undefined;
  return { name: owner.name, namespace: primary.scope === 'Namespaced' ? child.metadata.namespace : undefined };
}
