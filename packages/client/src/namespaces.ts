import { option } from '@keelson/lifecycle/internal';
import { formatLabelSelector, type LabelSelector } from './selector.js';

/**
 * Where something applies: in all namespaces, in these, in the one that the operator runs in, or in those whose labels
 * match, as they come and go.
 */
export type Namespaces = 'all' | 'own' | readonly string[] | { readonly labelSelector: LabelSelector };

const isName = (value: unknown) => typeof value === 'string' && /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/.test(value);

export const namespacesOption = option.rule(
  "an array of one or more namespace names, 'own', 'all', or { labelSelector } with a selector that is not empty",
  (value) => {
    if (Array.isArray(value)) return value.length > 0 && value.every(isName);
    const { labelSelector, ...rest } = Object(value) as { labelSelector?: LabelSelector };
    if (typeof value === 'string' || Object.keys(rest).length > 0) return value === 'own' || value === 'all';
    // An empty one, as from a variable that is not set, would select kube-system too.
    return formatLabelSelector(labelSelector ?? '').trim() !== '';
  },
);

export const isSelection = (
  namespaces: Namespaces | undefined,
): namespaces is { readonly labelSelector: LabelSelector } =>
  typeof namespaces === 'object' && 'labelSelector' in namespaces;

/** The names, if they are given as such. */
export const namesOf = (namespaces: Namespaces | undefined): readonly string[] | undefined =>
  Array.isArray(namespaces) ? (namespaces as readonly string[]) : undefined;

/** The same, as the fields of an `Access`. */
export function accessIn(namespaces: Namespaces | undefined) {
  if (isSelection(namespaces)) return { namespaceSelector: formatLabelSelector(namespaces.labelSelector) };
  const fixed = namespaces === 'own' ? namespaces : namesOf(namespaces);
  return fixed ? { namespaces: fixed } : {};
}
