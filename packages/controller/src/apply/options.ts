import type { Draft, Frozen, KubeObject, Resource } from '@keelson/client';
import { resourceName, resourceOption } from '@keelson/client/internal';
import { checkOptions, option } from '@keelson/lifecycle/internal';

/** The dotted paths of an object's fields, a few levels deep, and not into lists. */
type Path<T, Levels extends unknown[] = [1, 2, 3, 4, 5]> = unknown extends T
  ? string
  : T extends readonly unknown[]
    ? never
    : T extends object
      ? Levels extends [unknown, ...infer Rest]
        ? { [K in keyof T & string]-?: K | `${K}.${Path<T[K], Rest>}` }[keyof T & string]
        : string
      : never;

export interface ApplyOptions<T = unknown> {
  /**
   * Whether to take over an object of that name that someone else made, and that has no owner. It is overwritten, and
   * deleted with its new owner. @defaultValue false
   */
  readonly adopt?: boolean;
  /** Creates the child whenever it is absent, and otherwise changes nothing but its ownership. @defaultValue false */
  readonly once?: boolean;
  /** The child outlives its owner, and pruning. Only an owner of the same name can take it back. @defaultValue false */
  readonly retain?: boolean;
  /** If the server refuses only the change, as of an immutable field, deletes the child and makes it again. @defaultValue false */
  readonly recreate?: boolean;
  /** Fields that keep their stored value, such as `'spec.replicas'`. For a key that has a dot, give the steps as an array. */
  readonly keep?: readonly (Path<T> | readonly string[])[];
}

/**
 * Makes a child of the reconciled object by server-side apply, named after it unless given a name. Fields that are left
 * out are removed, and drift is corrected. A child that is already as it should be causes no write.
 */
export type Apply = <T extends KubeObject>(
  resource: Resource<T>,
  child: NoInfer<Draft<T>>,
  options?: NoInfer<ApplyOptions<T>>,
) => Promise<Frozen<T>>;

/**
 * Applies several children side by side, and resolves with those that were stored. One that fails holds up neither the others
 * nor `prune`, which spares it. The pass fails at its end.
 */
export type ApplyEach = <T extends KubeObject>(
  resource: Resource<T>,
  children: readonly NoInfer<Draft<T>>[],
  options?: NoInfer<ApplyOptions<T>>,
) => Promise<Frozen<T>[]>;

/** To delete one of these is to delete data. */
const NEVER_RECREATED = [
  'persistentvolumeclaims',
  'persistentvolumes',
  'namespaces',
  'customresourcedefinitions.apiextensions.k8s.io',
];

const isPath = (path: unknown) =>
  [path].flat().length > 0 && [path].flat().every((step) => typeof step === 'string' && step);
const RULES = {
  adopt: option.boolean,
  once: option.boolean,
  retain: option.boolean,
  recreate: option.boolean,
  keep: option.rule(
    "an array of paths, such as ['spec.replicas']",
    (paths) => Array.isArray(paths) && paths.every(isPath),
  ),
};

export function checkApplyOptions(resource: Resource, options: ApplyOptions | undefined): void {
  if (resourceOption(resource)) checkOptions('apply', { resource }, { resource: resourceOption });
  if (options === undefined) return;
  checkOptions('apply', options, RULES);
  if (!options.recreate) return;
  if (options.once || options.retain)
    throw new TypeError('apply: recreate cannot go with once or retain, which promise to keep the child');
  if (NEVER_RECREATED.includes(resourceName(resource))) {
    throw new TypeError(`apply: a ${resource.kind} is never re-created, since its data would go with it`);
  }
}
