import { randomUUID } from 'node:crypto';
import { mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Manifest } from '@keelson/manifests';
import { findBinaries, freePort, startControlPlane, type ControlPlane } from '@keelson/testing';
import type { Endpoints, Installation } from './module.js';

/** There are no nodes, and the operator runs on this machine. */
const NOT_INSTALLED = ['Deployment', 'PodDisruptionBudget', 'Service', 'PodMonitor', 'PrometheusRule'];
/** These go when the operator no longer has them. A CRD stays, with its objects, and so does the fence. */
const PRUNED = /^((Cluster)?Role(Binding)?|(Mutating|Validating)WebhookConfiguration)$/;
const MARKER_GROUP = 'harness.keelson.invalid';
const AUTHORIZER_TRIES = 3_000;

export const isCrd = ({ kind }: Manifest) => kind === 'CustomResourceDefinition';
const idOf = ({ kind, metadata }: Manifest) => `${kind} ${metadata.namespace ?? ''}/${metadata.name}`;

/** A local control plane, and what one operator has installed on it. */
export class Installer {
  readonly plane: ControlPlane;
  readonly collectsGarbage: boolean;
  readonly webhooks: Pick<Endpoints, 'webhookPort' | 'certificateDirectory'>;
  #installed = new Map<string, Manifest>();

  private constructor(plane: ControlPlane, collectsGarbage: boolean, webhooks: Installer['webhooks']) {
    this.plane = plane;
    this.collectsGarbage = collectsGarbage;
    this.webhooks = webhooks;
  }

  /** The CRDs are there before the garbage collector starts, which is slow to notice later ones. */
  static async start(
    { objects }: Installation,
    otherCrds: readonly (object | string)[],
    signal?: AbortSignal,
  ): Promise<Installer> {
    const webhookPort = await freePort();
    const controllerManager = Boolean((await findBinaries({ signal }))['kube-controller-manager']);
    const own = objects.filter(isCrd).map((crd) => localized(crd, webhookPort));
    const plane = await startControlPlane({ crds: [...own, ...otherCrds], controllerManager, signal });
    const certificateDirectory = await mkdtemp(join(plane.directory, 'webhook-'));
    const { cert, key } = await plane.servingCertificate();
    await writeFile(join(certificateDirectory, 'tls.crt'), cert);
    await writeFile(join(certificateDirectory, 'tls.key'), key);
    return new Installer(plane, controllerManager, { webhookPort, certificateDirectory });
  }

  /** Applies what has changed, and resolves with those objects once the rights among them hold. */
  async install(installation: Installation): Promise<Manifest[]> {
    const { plane } = this;
    const caBundle = (await readFile(plane.caFile)).toString('base64');
    const objects = installation.objects
      .filter(({ kind }) => !NOT_INSTALLED.includes(kind))
      .map((object) => localized(object, this.webhooks.webhookPort, caBundle));
    const namespaces = objects.flatMap(({ metadata: { namespace: name } }) =>
      name ? { apiVersion: 'v1', kind: 'Namespace', metadata: { name } } : [],
    );
    const wanted = new Map([...namespaces, ...objects].map((object): [string, Manifest] => [idOf(object), object]));
    const changed = [...wanted.values()].filter(
      (each) => JSON.stringify(each) !== JSON.stringify(this.#installed.get(idOf(each))),
    );
    const marker = randomUUID();
    await plane.apply(...changed.map((object) => withMarker(object, marker)));
    for (const [id, object] of this.#installed) {
      if (!wanted.has(id) && PRUNED.test(object.kind)) await plane.request('DELETE', pathOf(object));
    }
    const bound = changed.filter((role) => role.rules && wanted.has(idOf({ ...role, kind: `${role.kind}Binding` })));
    for (const role of bound) await this.#untilAllowed(installation, role, marker);
    this.#installed = wanted;
    return changed;
  }

  /** As if it had run out, so that the next replica need not wait for one that has crashed. */
  async expireLease({ lease, namespace }: Installation): Promise<void> {
    if (!lease) return;
    const path = `/apis/coordination.k8s.io/v1/namespaces/${lease.namespace ?? namespace}/leases/${lease.name}`;
    await this.plane.request('PATCH', path, { spec: { holderIdentity: null } }).catch((error: { code?: number }) => {
      if (error.code !== 404) throw error;
    });
  }

  async #untilAllowed({ namespace, name }: Installation, role: Manifest, marker: string): Promise<void> {
    const spec = {
      user: `system:serviceaccount:${namespace}:${name}`,
      resourceAttributes: {
        namespace: role.metadata.namespace,
        verb: 'get',
        group: MARKER_GROUP,
        resource: markerOf(role, marker),
      },
    };
    const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
    for (let left = AUTHORIZER_TRIES; left > 0; left--) {
      if ((await this.plane.request<{ status: { allowed: boolean } }>('POST', path, { spec })).status.allowed) return;
      await sleep(10);
    }
    throw new Error(`the API server has not taken up ${idOf(role)}`);
  }
}

const markerOf = ({ kind }: Manifest, marker: string) => `${kind.toLowerCase()}-${marker}`;

/** A rule that grants nothing real, and tells when the authorizer has seen this version of a role. */
function withMarker(object: Manifest, marker: string): Manifest {
  const rule = { apiGroups: [MARKER_GROUP], resources: [markerOf(object, marker)], verbs: ['get'] };
  return Array.isArray(object.rules) ? { ...object, rules: [...(object.rules as object[]), rule] } : object;
}

function pathOf({ apiVersion, kind, metadata: { namespace, name } }: Manifest): string {
  return `/apis/${apiVersion}/${namespace ? `namespaces/${namespace}/` : ''}${kind.toLowerCase()}s/${name}`;
}

/** There is no Service network, so the API server calls each webhook by its address. */
function localized(object: Manifest, port: number, caBundle?: string): Manifest {
  const toLoopback = (key: string, value: { service?: { path?: string } } | null) =>
    key === 'clientConfig' && value?.service?.path
      ? { url: `https://127.0.0.1:${port}${value.service.path}`, caBundle }
      : value;
  return JSON.parse(JSON.stringify(object), toLoopback) as Manifest;
}
