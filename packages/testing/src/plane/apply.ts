import type { Admin } from './admin-client.js';
import { isCrd, waitUntilServed } from './crds.js';
import { discover, groupPath } from './discovery.js';
import type { ManifestObject } from './manifests.js';

/** Applies in order. A CRD is served before the next object goes, so its resources may follow it. */
export async function applyObjects(admin: Admin, objects: ManifestObject[]): Promise<void> {
  for (const object of objects) {
    await admin.request('PATCH', `${await pathOf(admin, object)}?fieldManager=keelson-testing&force=true`, object, {
      contentType: 'application/apply-patch+yaml',
    });
    if (isCrd(object)) await waitUntilServed(admin, object.metadata.name);
  }
}

async function pathOf(admin: Admin, { apiVersion, kind, metadata }: ManifestObject): Promise<string> {
  const resource = (await discover(admin, apiVersion)).find((candidate) => candidate.kind === kind);
  if (!resource) {
    throw new Error(`cannot apply ${kind} "${metadata.name}": the server has no such kind in ${apiVersion}`);
  }
  const scope = resource.namespaced ? `/namespaces/${encodeURIComponent(metadata.namespace ?? 'default')}` : '';
  return `${groupPath(apiVersion)}${scope}/${resource.name}/${encodeURIComponent(metadata.name)}`;
}
