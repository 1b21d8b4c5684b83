import { isDeepStrictEqual } from 'node:util';
import type { ControlPlane } from '@keelson/testing';
import { inParallel } from '../data/collections.js';
import { site, siteCrd } from '../data/sites.js';
import { NAMES } from '../lineup.js';
import { countOnServer } from '../server.js';
import { finish, interleave, MIB, type Experiment } from './experiment.js';

/** The contender is the only service account that talks to this server. */
const REQUESTS = /^apiserver_flowcontrol_dispatched_requests_total\{flow_schema="service-accounts"/;
const RULES = [{ apiGroups: ['', 'apps', 'events.k8s.io', 'bench.example.com'], resources: ['*'], verbs: ['*'] }];

/** Each owner gets its children and a status. Then every spec changes, and then the operator restarts. */
export const operator: Experiment = {
  rows: ['operator-cpu', 'operator-rss', 'operator-requests'],
  needs: [],
  async run(bench) {
    const { plane, sizes } = bench;
    const indexes = Array.from({ length: sizes.owners }, (_, index) => index);
    const operators = bench.contenders.filter(({ id }) => id !== 'clientNode');
    await plane.installCrds(siteCrd);
    const { token } = await plane.createUser({ rules: RULES });

    for (const { contender } of interleave(bench, operators)) {
      const namespace = await plane.createNamespace('sites');
      const path = `/apis/bench.example.com/v1/namespaces/${namespace}/sites`;
      const job = { work: 'operate', namespace, count: sizes.owners, concurrency: 4 } as const;
      await inParallel(indexes, (index) => plane.request('POST', path, site(index, 1)));
      const requests = await countOnServer(plane, REQUESTS);

      async function createAndChange() {
        await using running = bench.launch(contender, job, { token });
        await running.reached('ready');
        await inParallel(indexes, (index) => plane.request('PATCH', `${path}/site-${index}`, site(index, 2)));
        return await running.reached('done');
      }
      const lives = [await createAndChange(), await finish(bench, contender, job, { token })];

      const wrong = await findWrongSite(plane, namespace, indexes);
      if (wrong) throw new Error(`${NAMES[contender.id]} left ${wrong}`);
      bench.note(contender, {
        'operator-cpu': lives.reduce((sum, life) => sum + life.figure('cpuMicros'), 0) / 1e6,
        'operator-rss': Math.max(...lives.map((life) => life.figure('peakBytes'))) / MIB,
        'operator-requests': (await countOnServer(plane, REQUESTS)) - requests,
      });
    }
  },
};

/** What the proof reads of an owner and of its three children. */
interface Stored {
  readonly metadata: { readonly name: string; readonly uid: string; readonly ownerReferences?: { uid: string }[] };
  readonly data?: object;
  readonly spec?: { clusterIP?: string; replicas?: number; template?: { spec: { containers: { image: string }[] } } };
  readonly status?: { address?: string; observedGeneration?: number; conditions?: { type: string; status: string }[] };
}

async function findWrongSite(plane: ControlPlane, namespace: string, indexes: number[]): Promise<string | undefined> {
  async function list(root: string, plural: string) {
    const { items } = await plane.request<{ items: Stored[] }>('GET', `${root}/namespaces/${namespace}/${plural}`);
    return new Map(items.map((item) => [item.metadata.name, item]));
  }
  const kinds = await Promise.all([
    list('/apis/bench.example.com/v1', 'sites'),
    list('/api/v1', 'configmaps'),
    list('/api/v1', 'services'),
    list('/apis/apps/v1', 'deployments'),
  ]);
  for (const { metadata, spec } of indexes.map((index) => site(index, 2))) {
    const [owner, config, service, deployment] = kinds.map((objects) => objects.get(metadata.name));
    const found = {
      image: deployment?.spec?.template?.spec.containers[0]?.image,
      replicas: deployment?.spec?.replicas,
      port: Number(owner?.status?.address?.replace(`${service?.spec?.clusterIP}:`, '')),
      settings: config?.data,
      generation: owner?.status?.observedGeneration,
      ready: owner?.status?.conditions?.find(({ type }) => type === 'Ready')?.status,
      owned: [config, service, deployment].every(
        (child) => child?.metadata.ownerReferences?.[0]?.uid === owner?.metadata.uid,
      ),
    };
    const wanted = { ...spec, generation: 2, ready: 'True', owned: true };
    if (!isDeepStrictEqual(found, wanted)) return `${metadata.name} as ${JSON.stringify(found)}`;
  }
  return undefined;
}
