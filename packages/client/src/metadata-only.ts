import type { KubeObject, ObjectMeta } from './object.js';
import type { Resource } from './resource.js';

type TypeMeta = Pick<KubeObject, 'apiVersion' | 'kind'>;

const RESOURCE = Symbol.for('keelson.resource');

/** The server gives every metadata-only object the kind `PartialObjectMetadata`, so its real one is kept out of sight. */
function rememberKind(object: KubeObject, resource: Resource): KubeObject {
  return Object.defineProperty(object, RESOURCE, { value: resource });
}

export function asMetadataOnly(resource: Resource, metadata: ObjectMeta): KubeObject {
  return rememberKind({ apiVersion: 'meta.k8s.io/v1', kind: 'PartialObjectMetadata', metadata }, resource);
}

/** What a reference to the object must name. */
export function realKindOf(object: TypeMeta): TypeMeta {
  const { apiVersion, kind } = (object as { [RESOURCE]?: Resource })[RESOURCE] ?? object;
  return { apiVersion, kind };
}
