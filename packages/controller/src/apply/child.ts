import { hash } from 'node:crypto';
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
import { isZeroValue } from '../built-in.js';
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

type Metadata = { -readonly [Field in 'labels' | 'annotations']?: Readonly<Record<string, string | undefined>> };

export const digest = (text: string) => hash('sha256', text).slice(0, 16);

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
  const others = (child.metadata?.ownerReferences ?? []).filter((other) => other.uid !== uid);
  // Not spreads, which showed in the profile of an operator: this runs for each child in each pass.
  const metadata: Metadata = Object.assign({}, child.metadata, { name, namespace, ownerReferences: others });
  if (owner.childLabels) metadata.labels = { ...metadata.labels, ...owner.childLabels };
  if (retain || distant) {
    const annotated = {
      ...referenceTo(owner),
      ...(distant && { namespace: ownerMetadata.namespace, controller: !retain }),
    };
    metadata.annotations = { ...metadata.annotations, [OWNER_ANNOTATION]: JSON.stringify(annotated) };
  } else {
    others.push(Object.assign(referenceTo(owner), { controller: true, blockOwnerDeletion: true }));
  }
  const completed = Object.assign({}, child, { metadata });
  const shape = digest(shapeOf(completed));
  metadata.annotations = Object.assign({}, metadata.annotations, { [annotation]: shape });
  return asSent(completed);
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
  const sent = JSON.parse(JSON.stringify(child)) as { metadata: Record<string, unknown> };
  for (const name in sent.metadata) {
    if (typeof sent.metadata[name] === 'object' && isZeroValue(sent.metadata[name])) delete sent.metadata[name];
  }
  return sent as Child;
}

/** Its digest is stored on children, so a change to it would rewrite every one of them. */
function shapeOf(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(shapeOf).join()}]`;
  if (!isFields(value)) return '';
  let fields = '';
  for (const name of Object.keys(value).sort()) {
    if (value[name] !== undefined) fields += `${fields && ','}${JSON.stringify(name)}${shapeOf(value[name])}`;
  }
  return `{${fields}}`;
}
