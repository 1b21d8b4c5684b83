// A rolling upgrade from the released reference operator to today's, and a rollback, while users make claims. Only the
// image changes: the arguments, CRDs, RBAC, fence policy and webhook configuration stay as the release generated them.
import { afterAll, beforeAll, expect, it } from 'vitest';
import type { Write } from './audit-log.js';
import { API, CLAIMS, CONFIG_MAPS, DNS_ENDPOINTS, startClaiming } from './claims.js';
import { NAME, pool, SECRET, startCluster, type Cluster } from './cluster.js';
import type { Replica } from './replica.js';
import { NO_VIOLATIONS, violationsIn } from './violations.js';

const WEBHOOKS = `/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/${NAME}`;

const running = new Set<Replica>();
let cluster: Cluster;

beforeAll(async () => void (cluster = await startCluster()));
afterAll(() => cluster?.stop());

const get = (path) => cluster.plane.request('GET', path);
const addReplica = async (version) => running.add(await cluster.addReplica(version));

/** Waits until no part of any replica is in trouble, the fence included, and resolves the leader. */
async function whenHealthy(): Promise<Replica> {
  const replicas = [...running];
  const statuses = () => Promise.all(replicas.map((replica) => replica.status()));
  const inTrouble = ({ state }) => ['degraded', 'retrying', 'failed'].includes(state);
  await expect
    .poll(async () => (await statuses()).flatMap(({ components }) => components.filter(inTrouble)))
    .toEqual([]);
  const leads = (await statuses()).map(({ leader }) => leader);
  expect(leads.filter(Boolean), 'replicas that say that they lead').toHaveLength(1);
  return replicas[leads.indexOf(true)];
}

async function expectWebhooksToAnswer(clientConfig) {
  const kind = { group: 'ipam.example.com', version: 'v1', kind: 'IPPool' };
  const resource = { group: kind.group, version: kind.version, resource: 'ippools' };
  const request = { uid: 'overlap', kind, resource, operation: 'CREATE', userInfo: {}, object: pool('overlap') };
  for (const replica of running) {
    expect(await replica.admit(clientConfig, request), replica.name).toMatchObject({
      allowed: false,
      status: { message: expect.stringContaining('overlaps the IPPool "main"') },
    });
  }
}

async function certificates() {
  return { secret: (await get(SECRET)).data, clientConfig: (await get(WEBHOOKS)).webhooks[0].clientConfig };
}

async function expectExactlyTheseServed(names) {
  const byName = async (path, read) =>
    Object.fromEntries((await get(path)).items.map((object) => [object.metadata.name, read(object)]));
  const isReady = ({ status }) => status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
  await expect.poll(() => byName(CLAIMS, isReady)).toEqual(Object.fromEntries(names.map((name) => [name, true])));
  const addresses = await byName(CLAIMS, ({ status }) => status.address);
  await expect.poll(() => byName(CONFIG_MAPS, ({ data }) => data.address)).toEqual(addresses);
  await expect.poll(() => byName(DNS_ENDPOINTS, ({ spec }) => spec.endpoints[0].targets[0])).toEqual(addresses);
  await expect.poll(async () => (await get(`${API}/ippools/main`)).status.allocated).toBe(names.length);
}

/** The versions that did each kind of work, in order. It shows that the checks had a history to judge. */
function versionsThatWrote(writes: Write[], resource) {
  return writes
    .filter((write) => write.replica && write.succeeded && write.resource === resource)
    .map(({ replica }) => replica.split('-')[0])
    .filter((version, index, all) => version !== all[index - 1]);
}

it('upgrades and rolls back with one leader, and leaves addresses, children and certificates alone', async (context) => {
  context.onTestFailed(cluster.printLogs);
  await addReplica('released');
  const claims = startClaiming(cluster.plane, 'main');
  context.onTestFinished(async () => void (await claims.stop()));
  await claims.whenServed();
  await addReplica('released');
  const issued = await certificates();

  // As the Deployment rolls: one more replica, and once that is ready, one less. The leader goes first, so that both
  // versions contend for its Lease.
  for (const version of ['today', 'released'] as const) {
    const outgoing = new Set([await whenHealthy(), ...running]);
    for (const replica of outgoing) {
      await addReplica(version);
      await expectWebhooksToAnswer(issued.clientConfig);
      running.delete(replica);
      expect(await replica.stop(), `the exit code of ${replica.name}`).toBe(0);
      await claims.whenServed();
      await whenHealthy();
    }
  }
  await expectExactlyTheseServed(await claims.stop());

  const writes = await cluster.writes();
  expect.soft(violationsIn(writes)).toEqual(NO_VIOLATIONS);
  expect.soft(await certificates()).toEqual(issued);
  for (const resource of ['ipclaims', 'ippools', 'configmaps', 'dnsendpoints', 'events']) {
    expect.soft(versionsThatWrote(writes, resource), resource).toEqual(['released', 'today', 'released']);
  }
});
