import type { KubeObject, Namespaces, Resource } from '@keelson/client';
import {
  formatLabelSelector,
  isSelection,
  namesOf,
  namespacesOption,
  resourceName,
  resourceOption,
} from '@keelson/client/internal';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import type { InformerOptions } from './informer.js';
import type { TransformerOptions } from './transformer.js';
import { fieldMatcher, labelMatcher } from './selectors.js';

/** What an informer holds. Declarations with the same definition share one informer. */
export interface Definition extends TransformerOptions {
  /** In one spelling. It is `'all'` for a cluster-scoped kind. */
  readonly namespaces: Namespaces;
  readonly labelSelector: string;
  readonly fieldSelector: string;
  readonly metadataOnly: boolean;
  readonly optional: boolean;
  /** Whether it stores only the objects of this replica's shards. */
  readonly sharded: boolean;
  matches(object: KubeObject): boolean | undefined;
}

export interface DeclaredOptions extends InformerOptions, Pick<TransformerOptions, 'transform'> {
  /** The runnable that needs the informer, and that fails if it cannot sync. @defaultValue the informer itself */
  readonly usedBy?: string;
  /** Field managers whose entries in `metadata.managedFields` are kept aside, for `managedFieldsOf`. */
  readonly fieldManagers?: readonly string[];
  /** What a sharded controller does with its objects. */
  readonly role?: 'reconciled' | 'owned';
  /** While its kind is not served, it is empty and well. @defaultValue false */
  readonly optional?: boolean;
}

export function define(
  resource: Resource,
  options: DeclaredOptions,
  defaultNamespaces: Namespaces = 'all',
  hasSharding = false,
): Definition {
  checkOptions('informer', { resource }, { resource: resourceOption });
  const owner = `informer of ${resourceName(resource)}`;
  checkOptions(owner, options, {
    namespaces: namespacesOption,
    labelSelector: option.rule('a string or an object', (value) => typeof value === 'string' || !option.object(value)),
    fieldSelector: option.text,
    metadataOnly: option.boolean,
    managedFields: option.boolean,
    transform: option.function,
    runOn: option.oneOf('every-replica', 'leader', 'shard'),
    role: option.text,
    onFailure: option.policy,
    critical: option.boolean,
    signal: option.signal,
    usedBy: option.text,
    fieldManagers: option.array,
    optional: option.boolean,
  });
  if ((options.namespaces ?? 'all') !== 'all' && resource.scope === 'Cluster') {
    throw new TypeError(`${owner}: namespaces cannot be given, as ${resource.kind} is cluster-scoped`);
  }

  const { fieldSelector = '', metadataOnly = false, managedFields = false, optional = false, transform } = options;
  const labelSelector = formatLabelSelector(options.labelSelector);
  const [labelsMatch, fieldsMatch] = [labelMatcher(labelSelector), fieldMatcher(fieldSelector)];
  return {
    resource,
    namespaces: resource.scope === 'Cluster' ? 'all' : normalize(options.namespaces ?? defaultNamespaces),
    labelSelector,
    fieldSelector,
    optional,
    sharded: hasSharding && options.runOn === 'shard',
    metadataOnly,
    managedFields,
    transform,
    schema: metadataOnly ? undefined : resource.spec,
    matches: (object) => labelsMatch(object) && fieldsMatch(object),
  };
}

function normalize(namespaces: Namespaces): Namespaces {
  if (!isSelection(namespaces))
    return typeof namespaces === 'string' ? namespaces : [...new Set(namesOf(namespaces))].sort();
  const labelSelector = formatLabelSelector(namespaces.labelSelector);
  // Throws now for one that is not valid, before anything has been declared.
  labelMatcher(labelSelector);
  return { labelSelector };
}

/** Names one partition's set of objects, in the same way in every process. It is stored in hand-over hints. */
export function scopeKeyOf(
  { resource, labelSelector, fieldSelector }: Definition,
  namespace: string | undefined,
): string {
  return [resourceName(resource), namespace, labelSelector, fieldSelector].join('|');
}

export function isSameDefinition(a: Definition, b: Definition): boolean {
  return (
    a.resource.version === b.resource.version &&
    scopeKeyOf(a, undefined) === scopeKeyOf(b, undefined) &&
    JSON.stringify(a.namespaces) === JSON.stringify(b.namespaces) &&
    a.sharded === b.sharded &&
    a.optional === b.optional &&
    a.metadataOnly === b.metadataOnly &&
    a.managedFields === b.managedFields &&
    a.transform === b.transform &&
    a.schema === b.schema
  );
}
