import type { Frozen, KubeObject, OwnerReference, Resource } from '@keelson/client';

/**
 * On a retained or a distant child, it stands in for the owner reference, on which the garbage collector would act. It holds a
 * `Reference` as JSON, and is stored in clusters.
 */
export const OWNER_ANNOTATION = 'keelson.dev/owner';

export interface Owner {
  readonly resource: Resource;
  readonly object: Frozen<KubeObject>;
  readonly childLabels?: Readonly<Record<string, string>>;
}

export interface Reference extends Pick<OwnerReference, 'apiVersion' | 'kind' | 'name' | 'uid' | 'controller'> {
  /** Only on a distant child, which has `controller` too unless it is retained. */
  readonly namespace?: string;
}

export function referenceTo({ resource: { apiVersion, kind }, object: { metadata } }: Owner): Reference {
  return { apiVersion, kind, name: metadata.name, uid: metadata.uid };
}

export function controllerOf({ metadata }: Frozen<KubeObject>): Frozen<OwnerReference> | undefined {
  return metadata.ownerReferences?.find(({ controller }) => controller);
}

/** A controller reference comes first, since annotations get copied, as from a Deployment to its ReplicaSets. */
export function ownerOf(child: Frozen<KubeObject>): Reference | undefined {
  return controllerOf(child) ?? parseReference(child.metadata.annotations?.[OWNER_ANNOTATION]);
}

export const isOwnedBy = (child: Frozen<KubeObject>, { object }: Owner) => ownerOf(child)?.uid === object.metadata.uid;

/** Whether the reference names this kind, in any version. */
export function refersTo(reference: Reference, { group, kind }: Resource): boolean {
  return reference.kind === kind && reference.apiVersion.split('/').slice(0, -1).join() === group;
}

/** Anyone can write an annotation, so one that makes no sense names no owner. */
function parseReference(text: string | undefined): Reference | undefined {
  if (text === undefined) return undefined;
  try {
    const { apiVersion, kind, name, uid, namespace, controller } = JSON.parse(text) as Reference;
    if (![apiVersion, kind, name, uid].every((field) => typeof field === 'string')) return undefined;
    if (namespace === undefined) return { apiVersion, kind, name, uid };
    const isKey = typeof namespace === 'string' && /^[-a-z0-9]{1,63}\/[^/%]{1,253}$/.test(`${namespace}/${name}`);
    return isKey ? { apiVersion, kind, name, uid, namespace, controller: controller === true } : undefined;
  } catch {
    return undefined;
  }
}
