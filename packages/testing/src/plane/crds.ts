import { waitUntil } from '../wait-until.js';
import { ignoreNotFound, type Admin } from './admin-client.js';
import { discover } from './discovery.js';
import { loadManifests, type ManifestSource, type ManifestObject } from './manifests.js';

interface Crd {
  spec: { group: string; names: { plural: string }; versions: { name: string; served: boolean }[] };
  status?: { conditions?: { type: string; status: string; message: string }[] | null };
}

const crdPath = (name: string) => `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${encodeURIComponent(name)}`;

export function isCrd({ kind }: ManifestObject): boolean {
  return kind === 'CustomResourceDefinition';
}

export async function loadCrds(manifests: ManifestSource[]): Promise<ManifestObject[]> {
  const objects = await loadManifests(manifests);
  const stray = objects.find((object) => !isCrd(object));
  if (stray) throw new Error(`${stray.kind} "${stray.metadata.name}" is not a CustomResourceDefinition: use apply()`);
  return objects;
}

export function waitUntilServed(admin: Admin, name: string): Promise<void> {
  async function isServed(): Promise<boolean> {
    const crd = await admin.request<Crd>('GET', crdPath(name));
    const condition = (type: string) => crd.status?.conditions?.find((candidate) => candidate.type === type);
    const names = condition('NamesAccepted');
    if (names?.status === 'False') throw new Error(`the names of CRD ${name} were refused: ${names.message}`);
    return condition('Established')?.status === 'True' && (await inDiscovery(admin, crd)).every(Boolean);
  }
  return waitUntil(`CRD ${name} is served`, isServed, admin.signal);
}

export async function removeCrd(admin: Admin, name: string): Promise<void> {
  const crd = await admin.request<Crd>('GET', crdPath(name));
  await admin.request('DELETE', crdPath(name));
  async function isGone(): Promise<boolean> {
    if (await admin.request('GET', crdPath(name)).catch(ignoreNotFound)) return false;
    return !(await inDiscovery(admin, crd)).some(Boolean);
  }
  await waitUntil(`CRD ${name} is gone (does one of its objects have a finalizer?)`, isGone, admin.signal);
}

/** One answer for each served version. Discovery and the resource's handler follow the same informer. */
function inDiscovery(admin: Admin, { spec }: Crd): Promise<boolean[]> {
  return Promise.all(
    spec.versions
      .filter(({ served }) => served)
      .map(async (version) => {
        const resources = await discover(admin, `${spec.group}/${version.name}`);
        return resources.some(({ name }) => name === spec.names.plural);
      }),
  );
}
