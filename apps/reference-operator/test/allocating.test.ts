import { startOperator } from '@keelson/harness';
import { ConfigMap } from '@keelson/manager';
import { expect, it, onTestFinished } from 'vitest';
import { DNSEndpoint, IPClaim, IPPool } from '../src/api.js';
import * as module from '../src/operator.js';
import { inProject } from './process.js';

async function setUp(cidr?) {
  const operator = await startOperator(module);
  onTestFinished(operator.stop);
  const { client, namespace } = operator;
  const settled = () => operator.settled({ allowFailures: true });
  const createPool = (name, cidr) => client.create(IPPool, { metadata: { name }, spec: { cidr } }).then(settled);
  async function createClaim(name, spec = {}, metadata = {}) {
    const key = { namespace, name };
    await client
      .create(IPClaim, { metadata: { ...key, ...metadata }, spec: { pool: 'office', ...spec } })
      .then(settled);
    const get = (resource = IPClaim) => client.find(resource, key);
    return {
      get,
      /** Its reason, and the address that its ConfigMap shows. */
      state: async () => [(await get()).status?.conditions?.[0].reason, (await get(ConfigMap))?.data.address],
      patch: (patch) => client.patch(IPClaim, key, patch).then(settled),
      remove: () => client.delete(IPClaim, key).then(settled),
    };
  }
  if (cidr) await createPool('office', cidr);
  return { ...operator, createPool, createClaim };
}

it.for([
  ['10.1.0.7/32', '10.1.0.7'],
  ['2001:db8:1::/64', '2001:db8:1::'],
])('serves a claim once its pool %s exists', async ([cidr, address]) => {
  const { client, createClaim, createPool } = await setUp();
  const claim = await createClaim('early');
  expect(await claim.state()).toEqual(['PoolNotFound', undefined]);
  await createPool('office', cidr);
  expect([await claim.state(), (await claim.get()).status.address]).toEqual([['Allocated', address], address]);
  expect((await client.get(IPPool, { name: 'office' })).status.allocated).toBe(1);
});

it('reuses an address only when its claim has gone, whatever other finalizers it had', async () => {
  const { createClaim } = await setUp('10.2.0.1/32');
  const holder = await createClaim('holder', {}, { finalizers: ['example.org/hold'] });
  await holder.remove();
  expect([(await holder.get()).metadata.finalizers, await holder.get(ConfigMap)]).toEqual([
    ['example.org/hold'],
    undefined,
  ]);
  const heir = await createClaim('heir');
  expect(await heir.state()).toEqual(['PoolExhausted', undefined]);
  await holder.patch({ metadata: { finalizers: null } });
  expect(await heir.state()).toEqual(['Allocated', '10.2.0.1']);
});

it('keeps an address reserved while the outcome of its write is unknown', async () => {
  const { proxy, createClaim } = await setUp('10.3.0.1/32');
  const resets = proxy.reset({ method: 'PATCH', path: '/ipclaims/unsure/status' });
  const [unsure, rival] = [await createClaim('unsure'), await createClaim('rival')];
  expect([await rival.state(), await unsure.get(ConfigMap)]).toEqual([['PoolExhausted', undefined], undefined]);
  resets.clear();
  await expect.poll(unsure.state).toEqual(['Allocated', '10.3.0.1']);
});

it("leaves someone else's ConfigMap alone, and goes on when that has gone", async () => {
  const { client, namespace, createClaim } = await setUp('10.4.0.1/32');
  const { metadata } = await client.create(ConfigMap, {
    metadata: { namespace, name: 'taken' },
    data: { address: 'mine' },
  });
  const claim = await createClaim('taken');
  expect(await claim.state()).toEqual(['ConfigMapNameTaken', 'mine']);
  await client.delete(ConfigMap, metadata);
  await expect.poll(claim.state).toEqual(['Allocated', '10.4.0.1']);
});

it('refuses a pool that overlaps another, until that is deleted', async () => {
  const { client, settled, createPool } = await setUp('10.5.0.0/16');
  await expect(createPool('narrow', '10.5.3.0/24')).rejects.toThrow('10.5.3.0/24 overlaps the IPPool "office"');
  await client.delete(IPPool, { name: 'office' }).then(() => settled());
  await createPool('narrow', '10.5.3.0/24');
});

it('refuses a malformed CIDR, and changes to a CIDR or to the pool of a claim', async () => {
  const { client, createClaim, createPool } = await setUp('192.0.2.0/24');
  for (const cidr of ['10.0.0.0', '10.0.0.0/33', '300.0.0.0/8', '2001:db8:::/64']) {
    await expect(createPool('malformed', cidr)).rejects.toThrow('spec.cidr');
  }
  await expect(client.patch(IPPool, { name: 'office' }, { spec: { cidr: '10.9.0.0/24' } })).rejects.toThrow(
    'immutable',
  );
  await expect((await createClaim('fixed')).patch({ spec: { pool: 'other' } })).rejects.toThrow('immutable');
});

it('publishes a hostname once the DNSEndpoint CRD comes, and withdraws it again', async () => {
  const { plane, manager, createClaim } = await setUp('2001:db8:1::/64');
  const claim = await createClaim('named', { hostname: 'named.example.com' });
  const endpoints = async () => (await claim.get(DNSEndpoint))?.spec.endpoints;
  const published = [{ dnsName: 'named.example.com', recordType: 'AAAA', targets: ['2001:db8:1::'] }];
  expect((await fetch(`http://127.0.0.1:${manager.ports.probes}/readyz`)).status).toBe(200);
  await plane.installCrds(inProject('test/dnsendpoints.yaml'));
  await expect.poll(endpoints).toEqual(published);
  expect(await claim.patch({ spec: { hostname: null } }).then(endpoints)).toBeUndefined();
  expect(await claim.patch({ spec: { hostname: 'named.example.com' } }).then(endpoints)).toEqual(published);
  await claim.remove();
  expect([await claim.get(), await endpoints()]).toEqual([undefined, undefined]);
});
