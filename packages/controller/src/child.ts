import { Secret, type Draft, type Frozen, type KubeObject, type OwnerReference, type Resource } from '@keelson/client';
import { formatKey } from '@keelson/client/internal';
import { isFields } from './merge.js';
import { digest } from './settled.js';
import type { Subject } from './subject.js';

export type Child = ReturnType<typeof completeChild>;

/** What is sent for a child: the author's fields, with a name, an owner, and the digest of its shape in `annotation`. */
export function completeChild(subject: Subject, resource: Resource, given: Draft<KubeObject>, annotation: string) {
  const { resource: ownerKind, object: owner } = subject;
  const child = resource.apiVersion === 'v1' && resource.plural === Secret.plural ? withoutStringData(given) : given;
  const { name = owner.metadata.name, namespace = owner.metadata.namespace } = child.metadata ?? {};
  const refuse = (why: string) =>
    new TypeError(`${ownerKind.kind} ${formatKey(owner.metadata)} cannot own ${resource.kind} "${name}", which ${why}`);
  if (owner.metadata.namespace && (resource.scope === 'Cluster' || namespace !== owner.metadata.namespace)) {
    throw refuse('is outside its namespace: use client.apply and a finalizer');
  }
  if (resource.scope === 'Namespaced' && !namespace) throw refuse('needs a metadata.namespace');

  const reference = {
    apiVersion: ownerKind.apiVersion,
    kind: ownerKind.kind,
    name: owner.metadata.name,
    uid: owner.metadata.uid,
    controller: true,
    blockOwnerDeletion: true,
  };
  const others = (child.metadata?.ownerReferences ?? []).filter(({ uid }) => uid !== reference.uid);
  const metadata = {
    ...child.metadata,
    name,
    namespace: resource.scope === 'Cluster' ? undefined : namespace,
    ownerReferences: [...others, reference] as OwnerReference[],
  };
  const annotations = { ...metadata.annotations, [annotation]: digest(shapeOf({ ...child, metadata })) };
  return { ...child, metadata: { ...metadata, annotations } };
}

/** Whether the reference names this kind, in any version. */
export function refersTo(reference: Frozen<OwnerReference>, { group, kind }: Resource): boolean {
  return reference.kind === kind && reference.apiVersion.split('/').slice(0, -1).join() === group;
}

export function controllerOf({ metadata }: Frozen<KubeObject>): Frozen<OwnerReference> | undefined {
  return metadata.ownerReferences?.find(({ controller }) => controller);
}

/** The server moves `stringData` into `data`, where it could be neither compared nor removed again. */
function withoutStringData({ stringData, ...secret }: Draft<Secret>): Draft<Secret> {
  if (!stringData) return secret;
  const encoded = Object.entries(stringData).flatMap(([name, text]) =>
    text === undefined ? [] : [[name, Buffer.from(text).toString('base64')] as const],
  );
  return { ...secret, data: { ...secret.data, ...Object.fromEntries(encoded) } };
}

function shapeOf(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(shapeOf).join()}]`;
  if (!isFields(value)) return '';
  const names = Object.keys(value).filter((name) => value[name] !== undefined);
  return `{${names
    .sort()
    .map((name) => JSON.stringify(name) + shapeOf(value[name]))
    .join()}}`;
}
