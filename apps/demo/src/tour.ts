import { ConfigMap, createClient, defineResource, type Client } from '@keelson/client';
import type { StatusSnapshot } from '@keelson/status';
import { findBinaries, startControlPlane } from '@keelson/testing';
import { runInterruptibly } from './interruptible.js';
import { DNS_CRD, OPERATOR_CRDS, startReplica, type Replica } from './operator.js';
import { Timeline } from './timeline.js';

const ipam = { group: 'ipam.example.com', version: 'v1' };
const IPPool = defineResource({ ...ipam, kind: 'IPPool', plural: 'ippools', scope: 'Cluster' });
const IPClaim = defineResource({ ...ipam, kind: 'IPClaim', plural: 'ipclaims' });
const DNSEndpoint = defineResource({
  group: 'externaldns.k8s.io',
  version: 'v1alpha1',
  kind: 'DNSEndpoint',
  plural: 'dnsendpoints',
});
const CHECKPOINTS = ['beforeCacheSync', 'afterCacheSync', 'beforeLeaderCacheSync', 'afterLeaderCacheSync'];
const namespace = 'default';

await runInterruptibly(async (signal) => {
  console.log('Two replicas of the reference operator, an IP address allocator, on a real API server of their own.');
  await findBinaries({ signal });
  const timeline = new Timeline(signal);
  const reach = (replica: Replica, what: string, test: (status: StatusSnapshot) => unknown) =>
    timeline.until(what, async () => {
      const status = await replica.status();
      return status && test(status) ? status : undefined;
    });

  timeline.chapter('Starting in order');
  await using plane = await startControlPlane({ crds: [OPERATOR_CRDS], signal });
  using client = createClient({ kubeconfig: plane.kubeconfig, name: 'tour' });
  timeline.say('cluster', `etcd and kube-apiserver are up at ${plane.url}`);
  await using a = await startReplica(plane.kubeconfig, ['--leader-elect'], 'keep');
  const leading = await reach(a, 'replica a to lead', (status) => stateOf(status, 'ipclaims') === 'running');
  tellCheckpoints(timeline, 'replica a', leading, CHECKPOINTS);
  await using b = await startReplica(plane.kubeconfig, ['--leader-elect'], 'keep');
  const standing = await reach(
    b,
    'replica b to stand by',
    (status) => stateOf(status, 'leader-election') === 'standby',
  );
  tellCheckpoints(timeline, 'replica b', standing, CHECKPOINTS);
  timeline.say('replica b', 'is ready, and stands by with a warm cache');

  timeline.chapter('Handing out addresses');
  await client.create(IPPool, { metadata: { name: 'office' }, spec: { cidr: '10.0.0.0/29' } });
  timeline.say('you', 'create the pool 10.0.0.0/29');
  await claim(timeline, client, { web: 'web.example.com', api: undefined, db: undefined });

  timeline.chapter('Waiting for a missing CRD');
  const waiting = await reach(a, 'dns to report its missing CRD', (status) => stateOf(status, 'dns') === 'retrying');
  timeline.say('replica a', `dns is retrying: ${waiting.components.find(({ name }) => name === 'dns')?.message}`);
  await plane.installCrds(DNS_CRD);
  timeline.say('you', 'install the DNSEndpoint CRD');
  const endpoint = await timeline.until('the DNS record', () => client.find(DNSEndpoint, { namespace, name: 'web' }));
  const [record] = endpoint.spec.endpoints as { dnsName: string; targets: string[] }[];
  timeline.say('replica a', `dns has started, with no restart: ${record?.dnsName} → ${record?.targets.join()}`);

  timeline.chapter('Handing over');
  const signalledAt = Date.now();
  timeline.say('you', 'send SIGTERM to replica a');
  const leaving = a.stop();
  const heir = await reach(b, 'replica b to take over', (status) => stateOf(status, 'ipclaims') === 'running');
  tellCheckpoints(timeline, 'replica b', heir, CHECKPOINTS.slice(2));
  const since = heir.components.find(({ name }) => name === 'ipclaims')!.since;
  timeline.say('replica b', `has taken over, ${Date.parse(since) - signalledAt} ms after the signal`, since);
  await expectCleanExit(timeline, 'replica a', leaving);
  await claim(timeline, client, { cache: undefined, queue: undefined });

  timeline.chapter('Checking');
  await checkAddresses(timeline, client);
  await expectCleanExit(timeline, 'replica b', b.stop());
  await plane.stop();
  timeline.say('cluster', 'is stopped and removed. To try things yourself: npm run dev');
});

function stateOf({ components }: StatusSnapshot, component: string) {
  return components.find(({ name }) => name === component)?.state;
}

function tellCheckpoints(timeline: Timeline, who: string, { checkpoints }: StatusSnapshot, names: string[]): void {
  for (const { name, startedAt, durationMs, hooks, term } of checkpoints.filter(({ name }) => names.includes(name))) {
    if (name === CHECKPOINTS[2]) timeline.say(who, `wins the Lease, and leads term ${term}`, startedAt);
    const work = hooks.map((hook) => hook.name).join(', ');
    const duration = `${durationMs} ms`.padStart(7);
    timeline.say(
      who,
      `checkpoint ${CHECKPOINTS.indexOf(name) + 1}  ${name.padEnd(21)} ${duration}  ${work}`,
      startedAt,
    );
  }
}

async function claim(timeline: Timeline, client: Client, hostnames: Record<string, string | undefined>): Promise<void> {
  for (const [name, hostname] of Object.entries(hostnames)) {
    await client.create(IPClaim, { metadata: { namespace, name }, spec: { pool: 'office', hostname } });
    const { data } = await timeline.until(`the address of ${name}`, () => client.find(ConfigMap, { namespace, name }));
    timeline.say('claim', `${name} gets ${data?.address}`);
  }
}

async function checkAddresses(timeline: Timeline, client: Client): Promise<void> {
  const holders = new Map<unknown, string>();
  for (const { metadata, status } of (await client.list(IPClaim)).items) {
    const shown = (await client.get(ConfigMap, metadata)).data?.address;
    if (!shown || shown !== status?.address)
      throw new Error(`${metadata.name} has ${status?.address}, but shows ${shown}`);
    if (holders.has(shown)) throw new Error(`${shown} was given to both ${holders.get(shown)} and ${metadata.name}`);
    holders.set(shown, metadata.name);
  }
  timeline.say('check', `${holders.size} claims hold ${holders.size} different addresses: none was given twice`);
}

async function expectCleanExit(timeline: Timeline, who: string, exited: Promise<number | null>): Promise<void> {
  const code = await exited;
  if (code !== 0) throw new Error(`${who} exited with ${code}`);
  timeline.say(who, 'has stopped, with exit code 0');
}
