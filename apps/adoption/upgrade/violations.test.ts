// The rollout passes when the checks find nothing. So each must be seen to find its fault, in a real server's audit log.
import { afterAll, beforeEach, expect, it } from 'vitest';
import { CLAIMS, startClaiming } from './claims.js';
import { NAME, NAMESPACE, SECRET, startCluster, type Cluster } from './cluster.js';
import type { Replica } from './replica.js';
import { NO_VIOLATIONS, violationsIn } from './violations.js';

let cluster: Cluster;
let kubeconfig: string;
let leader: Replica;
let served: string[];
let serving: Promise<void>;

const violations = async () => violationsIn(await cluster.writes());
const expectToFind = (check: keyof typeof NO_VIOLATIONS, pattern: RegExp) =>
  expect.poll(async () => (await violations())[check]).toContainEqual(expect.stringMatching(pattern));
const createClaim = (name, pool) =>
  cluster.plane.request('POST', CLAIMS, {
    apiVersion: 'ipam.example.com/v1',
    kind: 'IPClaim',
    metadata: { name },
    spec: { pool },
  });

/** Does what a broken replica would. */
const faulty = (...args) => cluster.plane.kubectl(['--namespace=default', ...args], { kubeconfig });
const patch = (object, change, ...args) =>
  faulty('patch', object, '--type=merge', `--patch=${JSON.stringify(change)}`, ...args);
const setAddress = (claim, address) => patch(`ipclaim/${claim}`, { status: { address } }, '--subresource=status');

async function startServing() {
  cluster = await startCluster();
  await cluster.plane.kubectl(['create', 'serviceaccount', 'faulty', `--namespace=${NAMESPACE}`]);
  const grant = ['--clusterrole=cluster-admin', `--serviceaccount=${NAMESPACE}:faulty`];
  await cluster.plane.kubectl(['create', 'clusterrolebinding', 'faulty', ...grant]);
  kubeconfig = await cluster.signIn('faulty', 'faulty');

  leader = await cluster.addReplica('released');
  const claims = startClaiming(cluster.plane, 'main');
  await claims.whenServed();
  served = await claims.stop();
  expect(await violations()).toEqual(NO_VIOLATIONS);
}

// Once, but not in `beforeAll`, where `expect.poll` is refused.
beforeEach(async ({ onTestFailed }) => {
  onTestFailed(() => cluster?.printLogs());
  await (serving ??= startServing());
});
afterAll(() => cluster?.stop());

it('finds a child that is written again, also with no change', async () => {
  await patch(`configmap/${served[0]}`, {});
  await expectToFind('rewrittenChildren', /^faulty sent patch configmaps/);
});

it('finds a child that is deleted while its claim lives', async () => {
  await faulty('delete', `dnsendpoint/${served[0]}`, '--wait=false');
  await expectToFind('rewrittenChildren', /^faulty sent delete dnsendpoints/);
});

it('finds an address that is given twice', async () => {
  const { status } = await cluster.plane.request('GET', `${CLAIMS}/${served[1]}`);
  await createClaim('twin', 'no-such-pool');
  await setAddress('twin', status.address);
  await expectToFind('movedAddresses', new RegExp(`gave it ${served[1]}'s address`));
});

it('finds an address that moves', async () => {
  await setAddress(served[2], '10.1.200.1');
  await expectToFind('movedAddresses', /moved it from 10\.1\.0\.\d+ to 10\.1\.200\.1/);
});

it('finds a Lease that is taken from its holder, with no new term', async () => {
  await patch(`lease/${NAME}`, { spec: { holderIdentity: 'faulty' } }, `--namespace=${NAMESPACE}`);
  await expectToFind('secondLeaders', /^faulty sent patch leases/);
  await expectToFind('gapsInTheFence', /^faulty sent patch leases.* for term (\d+) after term \1$/);
});

it('finds a certificate that a new replica issues', async () => {
  // Or it would replace the Secret itself.
  await leader.stop();
  await cluster.plane.request('DELETE', SECRET);
  const replica = await cluster.addReplica('today');
  await expectToFind('reissuedCertificates', new RegExp(`^${replica.name} sent .* secrets`));
  await replica.stop();
});

it('finds a replica that works without the Lease, and so outside the fence', async () => {
  // Or it might do the work first.
  await leader.stop();
  const replica = await cluster.addReplica('today', ['--leader-elect=false', '--leader-elect-fence=false']);
  await createClaim('late', 'main');
  await expectToFind('secondLeaders', new RegExp(`^${replica.name} sent .* led$`));
  await expectToFind('gapsInTheFence', new RegExp(`^${replica.name} sent .* with no term`));
  await replica.stop();
});
