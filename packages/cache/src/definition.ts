import type { KubeObject, Resource, Selection } from '@keelson/client';
import { formatLabelSelector, resourceName, resourceOption } from '@keelson/client/internal';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import type { InformerOptions } from './informer.js';
import type { IntakeOptions } from './intake.js';
import { fieldMatcher, labelMatcher } from './selectors.js';

/** What an informer holds. Declarations with the same definition share one informer. */
export interface Definition extends IntakeOptions {
  readonly namespaces: readonly string[] | undefined;
  /** One for each partition. */
  readonly selections: readonly Selection[];
  /** Names each partition's set of objects, in the same way in every process. They are stored in hand-over hints. */
  readonly scopeKeys: readonly string[];
  readonly metadataOnly: boolean;
  matches(object: KubeObject): boolean | undefined;
}

export type DeclaredOptions = InformerOptions & Pick<IntakeOptions, 'transform'>;

const isNamespace = (value: unknown) => typeof value === 'string' && /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/.test(value);

export function define(resource: Resource, options: DeclaredOptions): Definition {
  checkOptions('informer', { resource }, { resource: resourceOption });
  const owner = `informer of ${resourceName(resource)}`;
  checkOptions(owner, options, {
    namespaces: option.rule(
      'an array of one or more namespace names',
      (value) => Array.isArray(value) && value.length > 0 && value.every(isNamespace),
    ),
    labelSelector: option.rule('a string or an object', (value) => typeof value === 'string' || !option.object(value)),
    fieldSelector: option.text,
    metadataOnly: option.boolean,
    managedFields: option.boolean,
    transform: option.function,
    runOn: option.oneOf('every-replica', 'leader'),
    onFailure: option.policy,
    critical: option.boolean,
    signal: option.rule('an AbortSignal', (value) => value instanceof AbortSignal),
    usedBy: option.text,
    fieldManagers: option.array,
  });
  if (options.namespaces && resource.scope === 'Cluster') {
    throw new TypeError(`${owner}: namespaces cannot be given, as ${resource.kind} is cluster-scoped`);
  }

  const { fieldSelector = '', metadataOnly = false, managedFields = false, transform } = options;
  const labelSelector = formatLabelSelector(options.labelSelector);
  const namespaces = options.namespaces && [...new Set(options.namespaces)].sort();
  const selections = (namespaces ?? [undefined]).map((namespace) => {
    return { namespace, labelSelector, fieldSelector, metadataOnly, managedFields };
  });
  const [labelsMatch, fieldsMatch] = [labelMatcher(labelSelector), fieldMatcher(fieldSelector)];
  return {
    resource,
    namespaces,
    selections,
    scopeKeys: selections.map(({ namespace }) =>
      [resourceName(resource), namespace, labelSelector, fieldSelector].join('|'),
    ),
    metadataOnly,
    managedFields,
    transform,
    schema: metadataOnly ? undefined : resource.spec,
    matches: (object) => labelsMatch(object) && fieldsMatch(object),
  };
}

export function isSameDefinition(a: Definition, b: Definition): boolean {
  return (
    a.resource.version === b.resource.version &&
    a.scopeKeys.join('\n') === b.scopeKeys.join('\n') &&
    a.metadataOnly === b.metadataOnly &&
    a.managedFields === b.managedFields &&
    a.transform === b.transform &&
    a.schema === b.schema
  );
}
