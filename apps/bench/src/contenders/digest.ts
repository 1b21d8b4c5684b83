import { createHash } from 'node:crypto';

/** What the benchmark reads of a Widget or a Pod. */
export interface Item {
  readonly metadata: { readonly namespace?: string; readonly name: string; readonly resourceVersion: string };
  readonly spec: { readonly owner?: string; readonly nodeName?: string };
  readonly status?: { readonly revision?: string };
}

/** Every contender indexes Widgets by owner, and Pods by node. */
export function indexValue({ spec }: Item): string {
  return (spec.owner ?? spec.nodeName)!;
}

/** Changes if any object is missing, stale, there twice or under the wrong index value. */
export function digest(objects: Iterable<Item>): string {
  const lines = Array.from(objects, (object) => {
    const { namespace, name, resourceVersion } = object.metadata;
    return `${namespace}/${name} ${resourceVersion} ${indexValue(object)}`;
  });
  return `${lines.length} objects, sha256 ${createHash('sha256').update(lines.sort().join('\n')).digest('hex')}`;
}
