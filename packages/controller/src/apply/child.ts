import { createHash } from 'node:crypto';
import {
  Secret,
  type Draft,
  type Frozen,
  type KubeObject,
  type ObjectKey,
  type OwnerReference,
  type Resource,
} from '@keelson/client';
import { formatKey, withoutStringData } from '@keelson/client/internal';
import { isFields } from '../merge.js';
import { isDistant } from './distant.js';
import { OWNER_ANNOTATION, referenceTo, type Owner } from './ownership.js';

/** What is sent for a child, as plain JSON. */
export interface Child {
  readonly apiVersion?: string;
  readonly kind?: string;
  readonly metadata: {
    readonly name: string;
    readonly namespace?: string;
    readonly labels?: Readonly<Record<string, string>>;
    readonly annotations: Readonly<Record<string, string>>;
    readonly ownerReferences?: readonly OwnerReference[];
  };
}

export const digest = (text: string) => createHash('sha256').update(text).digest('hex').slice(0, 16);

/** Makes a stored name one controller's own. */
export const suffixOf = (fieldManager: string) => digest(fieldManager).slice(0, 8);

/** The author's fields, with a name, an owner, and in `annotation` a digest of which fields there are. */
export function completeChild(
  owner: Owner,
  resource: Resource,
  given: Draft<KubeObject>,
  annotation: string,
  { retain = false, anyNamespace = false } = {},
): Child {
  const { kind } = owner.resource;
  const ownerMetadata = owner.object.metadata;
  const child = resource.apiVersion === 'v1' && resource.plural === Secret.plural ? withoutStringData(given) : given;
  const { name, namespace } = keyOfChild(owner, resource, child);
  const refuse = (why: string) =>
    new TypeError(`${kind} ${formatKey(ownerMetadata)} cannot own ${resource.kind} "${name}", which ${why}`);
  const distant = isDistant(owner, { metadata: { namespace } });
  if (distant && !anyNamespace) throw refuse(`is outside its namespace: give its entry in owns anyNamespace: true`);
  if (resource.scope === 'Namespaced' && !namespace) throw refuse('needs a metadata.namespace');

  const { uid } = ownerMetadata;
  const reference = { ...referenceTo(owner), controller: true, blockOwnerDeletion: true };
  const annotated = {
    ...referenceTo(owner),
    ...(distant && { namespace: ownerMetadata.namespace, controller: !retain }),
  };
  const others = (child.metadata?.ownerReferences ?? []).filter((other) => other.uid !== uid);
  const metadata = {
    ...child.metadata,
    name,
    namespace,
    ...(owner.childLabels && { labels: { ...child.metadata?.labels, ...owner.childLabels } }),
    ownerReferences: retain || distant ? others : [...others, reference],
    ...((retain || distant) && {
      annotations: { ...child.metadata?.annotations, [OWNER_ANNOTATION]: JSON.stringify(annotated) },
    }),
  };
  const annotations = { ...metadata.annotations, [annotation]: digest(shapeOf({ ...child, metadata })) };
  return asSent({ ...child, metadata: { ...metadata, annotations } });
}

/** Its owner's, where it has none of its own. */
export function keyOfChild({ object: { metadata } }: Owner, { scope }: Resource, child: Draft<KubeObject>): ObjectKey {
  const { name = metadata.name, namespace = metadata.namespace } = child.metadata ?? {};
  return { name, namespace: scope === 'Cluster' ? undefined : namespace };
}

export function withoutOwner(child: Child, { object }: Owner): Child {
  const ownerReferences = child.metadata.ownerReferences?.filter(({ uid }) => uid !== object.metadata.uid);
  return asSent({ ...child, metadata: { ...child.metadata, ownerReferences } });
}

export const describeChild = ({ kind }: Resource, { metadata }: Frozen<KubeObject>) => `${kind} ${formatKey(metadata)}`;

/** The client sends no empty list or map in `metadata`, and JSON has no `undefined` or `Date`. */
function asSent(child: { readonly metadata: object }): Child {
  const isEmpty = (value: unknown) => typeof value === 'object' && Object.keys(value ?? {}).length === 0;
  const sent = JSON.parse(JSON.stringify(child)) as Child;
  const metadata = Object.entries(sent.metadata).filter(([, value]) => !isEmpty(value));
  return { ...sent, metadata: Object.fromEntries(metadata) as Child['metadata'] };
}

/** Its digest is stored on children, so a change to it would rewrite every one of them. */
function shapeOf(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(shapeOf).join()}]`;
  if (!isFields(value)) return '';
  const names = Object.keys(value).filter((name) => value[name] !== undefined);
  return `{${names
    .sort()
    .map((name) => JSON.stringify(name) + shapeOf(value[name]))
    .join()}}`;
}
