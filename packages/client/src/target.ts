import { resourceName, type Resource } from './resource.js';

/** What a request is about. */
export interface Target {
  readonly verb: 'get' | 'list' | 'watch' | 'create' | 'update' | 'patch' | 'delete';
  readonly resource: Resource;
  readonly namespace?: string;
  readonly name?: string;
  readonly subresource?: string;
}

export type Query = Readonly<Record<string, string | number | boolean | undefined>>;

export function apiPath({ group, apiVersion }: Resource): string {
  return `${group ? '/apis' : '/api'}/${apiVersion}`;
}

export function pathOf(target: Target, query: Query = {}): string {
  const { verb, resource, namespace, name, subresource } = target;
  const onCollection = verb === 'list' || verb === 'watch';
  let path = apiPath(resource);
  if (resource.scope === 'Namespaced' && !(onCollection && namespace === undefined)) {
    path += `/namespaces/${segment(target, 'namespace', namespace)}`;
  }
  path += `/${resource.plural}`;
  if (!onCollection && (verb !== 'create' || subresource !== undefined)) path += `/${segment(target, 'name', name)}`;
  if (subresource !== undefined) path += `/${segment(target, 'subresource', subresource)}`;

  let separator = '?';
  for (const [parameter, value] of Object.entries(query)) {
    if (value === undefined || value === '' || value === false) continue;
    path += `${separator}${parameter}=${encodeURIComponent(value)}`;
    separator = '&';
  }
  return path;
}

/** The server decodes a path before it routes, so encoding alone would not keep a slash from reaching elsewhere. */
function segment({ verb, resource }: Target, part: string, value: unknown): string {
  if (typeof value === 'string' && !/^\.{0,2}$|[/%\p{Surrogate}]/u.test(value)) return encodeURIComponent(value);
  const fault = value === undefined ? `no ${part} was given` : `${JSON.stringify(value)} is not a valid ${part}`;
  throw new TypeError(`cannot ${verb} ${resourceName(resource)}: ${fault}`);
}

/** `list secrets in "shop"` */
export function describeTarget({ verb, resource, namespace, name, subresource }: Target): string {
  const what =
    resourceName(resource) + (subresource ? `/${subresource}` : '') + (name ? ` ${JSON.stringify(name)}` : '');
  if (resource.scope === 'Cluster') return `${verb} ${what}`;
  return `${verb} ${what} in ${namespace ? JSON.stringify(namespace) : 'all namespaces'}`;
}

/** `patch tickets.example.com/status` */
export const nameOfTarget = ({ verb, resource, subresource }: Target) =>
  `${verb} ${resourceName(resource)}${subresource ? `/${subresource}` : ''}`;
