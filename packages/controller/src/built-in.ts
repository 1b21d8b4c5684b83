import type { Resource } from '@keelson/client';

/** Listed one by one, since CRDs such as the Gateway API's end in `k8s.io` too. */
const DOTTED_GROUPS = new Set(
  [
    'admissionregistration',
    'apiextensions',
    'apiregistration',
    'authentication',
    'authorization',
    'certificates',
    'coordination',
    'discovery',
    'events',
    'flowcontrol.apiserver',
    'internal.apiserver',
    'networking',
    'node',
    'rbac.authorization',
    'resource',
    'scheduling',
    'storage',
    'storagemigration',
  ].map((name) => `${name}.k8s.io`),
);

/** Whether the API server itself defines the kind. */
export const isBuiltIn = ({ group }: Pick<Resource, 'group'>) => !group.includes('.') || DOTTED_GROUPS.has(group);

/** A built-in kind leaves most zero values out of what it stores, whereas a custom one keeps them. */
export function isZeroValue(value: unknown): boolean {
  return !value || (typeof value === 'object' && Object.keys(value).length === 0);
}
