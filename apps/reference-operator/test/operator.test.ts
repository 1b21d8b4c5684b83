import { cp, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { freePort, startControlPlane, startFaultProxy } from '@keelson/testing';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { parse } from 'yaml';
import { GROUP, OPERATOR } from '../src/api.js';
import { inProject, launch } from './process.js';

const API = `/apis/${GROUP}/v1`;
const CONFIG_MAPS = '/api/v1/namespaces/default/configmaps';
const SYSTEM = `${OPERATOR}-system`;
let plane, proxy, operator, probes, kubeconfig;

const createPool = (name, cidr) =>
  plane.request('POST', `${API}/ippools`, {
    apiVersion: `${GROUP}/v1`,
    kind: 'IPPool',
    metadata: { name },
    spec: { cidr },
  });
const find = (path) =>
  plane.request('GET', path).catch((error) => (error.code === 404 ? undefined : Promise.reject(error)));
const statusz = async (address = probes) => (await fetch(`http://${address}/statusz`)).json();
const stateOf = async (component, address) =>
  (await statusz(address)).components.find(({ name }) => name === component);

async function createClaim(name, spec, metadata = {}) {
  const claims = `${API}/namespaces/default/ipclaims`;
  await plane.request('POST', claims, {
    apiVersion: `${GROUP}/v1`,
    kind: 'IPClaim',
    metadata: { name, ...metadata },
    spec,
  });
  const get = () => find(`${claims}/${name}`);
  return {
    get,
    address: async () => (await get())?.status?.address,
    reason: async () => (await get())?.status?.conditions?.find(({ type }) => type === 'Ready')?.reason,
    shown: async () => (await find(`${CONFIG_MAPS}/${name}`))?.data?.address,
    patch: (patch) => plane.request('PATCH', `${claims}/${name}`, patch),
    remove: () => plane.request('DELETE', `${claims}/${name}`),
  };
}

/** Runs the files that the image would hold, with the Deployment's arguments, as the generated service account. */
async function startAsDeployed(config, webhookAddress) {
  const dockerfile = await readFile(inProject('Dockerfile'), 'utf8');
  const cwd = join(plane.directory, 'image');
  for (const [, from, to] of dockerfile.matchAll(/^COPY (\S+) (\S+)$/gm)) {
    await cp(inProject(from), join(cwd, to), { recursive: true, force: false });
  }
  const [program, ...command] = JSON.parse(/^ENTRYPOINT (.*)$/m.exec(dockerfile)[1]);
  expect(program).toBe('node');
  const { args } = parse((await readFile(inProject('config/deployment.yaml'), 'utf8')).split('\n---')[0]).spec.template
    .spec.containers[0];
  const address = `127.0.0.1:${await freePort()}`;
  const here = [
    `--health-probe-bind-address=${address}`,
    '--metrics-bind-address=0',
    `--webhook-bind-address=${webhookAddress}`,
  ];
  return Object.assign(launch([...args, ...here, `--kubeconfig=${config}`], { command, cwd }), { address });
}

beforeAll(async () => {
  plane = await startControlPlane();
  await plane.kubectl(['apply', '-k', inProject('config')]);
  await plane.installCrds(inProject('config/crd'));
  await plane.request('POST', CONFIG_MAPS, { metadata: { name: 'taken' }, data: { address: 'mine' } });
  // There is no Service network here, so the API server is told the address.
  const webhookAddress = `127.0.0.1:${await freePort()}`;
  const configuration = `/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/${OPERATOR}`;
  const stored = await plane.request('GET', configuration);
  for (const hook of stored.webhooks)
    hook.clientConfig = { url: `https://${webhookAddress}${hook.clientConfig.service.path}` };
  await plane.request('PUT', configuration, stored);

  kubeconfig = await plane.kubeconfigFor({ namespace: SYSTEM, serviceAccount: OPERATOR });
  proxy = await startFaultProxy(plane, { user: parse(await readFile(kubeconfig, 'utf8')).users[0].user });
  await plane.kubectl(['config', 'set-context', '--current', `--namespace=${SYSTEM}`], {
    kubeconfig: proxy.kubeconfig,
  });
  operator = await startAsDeployed(proxy.kubeconfig, webhookAddress);
  probes = operator.address;
  const died = operator.ended.then(({ stderr }) => expect.fail(stderr));
  const up = vi.waitFor(async () => {
    expect([await stateOf('ipclaims'), await stateOf('webhooks')]).toMatchObject([
      { state: 'running' },
      { state: 'running' },
    ]);
    await createPool('first', '192.0.2.0/24');
  }, 60_000);
  await Promise.race([up, died]);
});

afterAll(async () => {
  await operator?.stop();
  await proxy?.stop();
  await plane?.stop();
});

describe.concurrent('as the generated service account', () => {
  it('does work at each checkpoint, and lacks no right', async ({ expect }) => {
    const { checkpoints, components } = await statusz();
    expect(checkpoints.map(({ hooks }) => hooks[0].name)).toEqual([
      'permissions',
      'range-index',
      'takeover-event',
      'allocation-table',
    ]);
    expect(components.filter(({ state }) => state !== 'running').map(({ reason }) => reason)).toEqual([
      'ResourceNotServed',
      'ResourceNotServed',
    ]);
    expect(operator.output.stderr).not.toContain('rights are missing');
    const events = async () => (await plane.request('GET', `/apis/events.k8s.io/v1/namespaces/${SYSTEM}/events`)).items;
    const own = async () => (await events()).filter(({ reportingController }) => reportingController === OPERATOR);
    await expect.poll(own).toMatchObject([{ reason: 'TookOver', regarding: { kind: 'Lease', name: OPERATOR } }]);
  });

  it.for([
    ['four', '10.1.0.7/32', '10.1.0.7'],
    ['six', '2001:db8:1::/64', '2001:db8:1::'],
  ])('serves a claim once its pool %s exists', async ([name, cidr, address], { expect }) => {
    const claim = await createClaim(name, { pool: name });
    await expect.poll(claim.reason).toBe('PoolNotFound');
    await createPool(name, cidr);
    await expect.poll(claim.reason).toBe('Allocated');
    expect([await claim.address(), await claim.shown()]).toEqual([address, address]);
    await expect.poll(async () => (await find(`${API}/ippools/${name}`)).status?.allocated).toBe(1);
  });

  it('reuses an address only when its claim has gone, whatever other finalizers it had', async ({ expect }) => {
    await createPool('single', '10.2.0.1/32');
    const holder = await createClaim('holder', { pool: 'single' }, { finalizers: ['example.org/hold'] });
    await expect.poll(holder.shown).toBe('10.2.0.1');
    await holder.remove();
    await expect.poll(async () => (await holder.get()).metadata.finalizers).toEqual(['example.org/hold']);
    expect(await holder.shown()).toBeUndefined();
    const heir = await createClaim('heir', { pool: 'single' });
    await expect.poll(heir.reason).toBe('PoolExhausted');
    await holder.patch({ metadata: { finalizers: null } });
    await expect.poll(heir.shown).toBe('10.2.0.1');
  });

  it('keeps an address reserved while the outcome of its write is unknown', async ({ expect }) => {
    await createPool('unsure', '10.3.0.1/32');
    const resets = proxy.reset({ method: 'PATCH', path: '/ipclaims/unsure/status' });
    const unsure = await createClaim('unsure', { pool: 'unsure' });
    await resets.hit;
    const rival = await createClaim('rival', { pool: 'unsure' });
    await expect.poll(rival.reason).toBe('PoolExhausted');
    expect(await unsure.shown()).toBeUndefined();
    resets.clear();
    await expect.poll(unsure.shown).toBe('10.3.0.1');
  });

  it("leaves someone else's ConfigMap alone, and goes on when that has gone", async ({ expect }) => {
    await createPool('taken', '10.4.0.1/32');

    const claim = await createClaim('taken', { pool: 'taken' });
    await expect.poll(claim.reason).toBe('ConfigMapNameTaken');
    expect(await claim.shown()).toBe('mine');
    await plane.request('DELETE', `${CONFIG_MAPS}/taken`);
    await expect.poll(claim.shown).toBe('10.4.0.1');
  });

  it('refuses a pool that overlaps one created after the start, until that is deleted', async ({ expect }) => {
    await createPool('wide', '10.5.0.0/16');
    await expect.poll(async () => (await find(`${API}/ippools/wide`)).status).toBeDefined();
    await expect(createPool('narrow', '10.5.3.0/24')).rejects.toThrow('10.5.3.0/24 overlaps the IPPool "wide"');
    await plane.request('DELETE', `${API}/ippools/wide`);
    await expect.poll(() => createPool('narrow', '10.5.3.0/24')).toBeDefined();
  });

  it('refuses a malformed CIDR, and changes to a CIDR or to the pool of a claim', async ({ expect }) => {
    for (const cidr of ['10.0.0.0', '10.0.0.0/33', '300.0.0.0/8', '2001:db8:::/64']) {
      await expect(createPool('malformed', cidr)).rejects.toThrow('spec.cidr');
    }
    await expect(plane.request('PATCH', `${API}/ippools/first`, { spec: { cidr: '10.9.0.0/24' } })).rejects.toThrow(
      'immutable',
    );
    await expect((await createClaim('fixed', { pool: 'first' })).patch({ spec: { pool: 'six' } })).rejects.toThrow(
      'immutable',
    );
  });
});

it('publishes a hostname once the DNSEndpoint CRD comes, and withdraws it again', async () => {
  const claim = await createClaim('named', { pool: 'six', hostname: 'named.example.com' });
  const endpoints = async () =>
    (await find('/apis/externaldns.k8s.io/v1alpha1/namespaces/default/dnsendpoints/named'))?.spec.endpoints;
  const published = [{ dnsName: 'named.example.com', recordType: 'AAAA', targets: ['2001:db8:1::1'] }];
  await expect.poll(claim.reason).toBe('Allocated');
  expect((await fetch(`http://${probes}/readyz`)).status).toBe(200);
  await plane.installCrds(inProject('test/dnsendpoints.yaml'));
  await expect.poll(endpoints).toEqual(published);
  await claim.patch({ spec: { hostname: null } });
  await expect.poll(endpoints).toBeUndefined();
  await claim.patch({ spec: { hostname: 'named.example.com' } });
  await expect.poll(endpoints).toEqual(published);
  await claim.remove();
  await expect.poll(claim.get).toBeUndefined();
  expect(await endpoints()).toBeUndefined();
});

it('hands over with every address in place, and exits 0', async () => {
  await using standby = await startAsDeployed(kubeconfig, '0');
  await expect.poll(() => stateOf('leader-election', standby.address)).toMatchObject({ state: 'standby' });
  const burst = (prefix) =>
    Promise.all(Array.from({ length: 40 }, (_, index) => createClaim(`${prefix}-${index}`, { pool: 'first' })));
  const before = await burst('before');
  await expect.poll(before[0].address).toBeDefined();
  const stopped = operator.stop();
  await burst('after');
  expect(await stopped).toMatchObject({ code: 0 });

  const addresses = async () =>
    (await plane.request('GET', `${API}/ipclaims`)).items
      .filter(({ spec }) => spec.pool === 'first')
      .map(({ status }) => status?.address);
  await expect.poll(async () => (await statusz(standby.address)).leader).toBe(true);
  await expect.poll(addresses).not.toContain(undefined);
  expect(new Set(await addresses()).size).toBe(81);
  await expect.poll(async () => (await find(`${API}/ippools/first`)).status.allocated).toBe(81);
  expect(await standby.stop()).toMatchObject({ code: 0 });
});

it('names every essential right that it lacks, and exits 1', async () => {
  const user = await plane.createUser({ rules: [{ apiGroups: [GROUP], resources: ['*'], verbs: ['list', 'patch'] }] });
  const { code, stderr } = await launch([`--kubeconfig=${user.kubeconfig}`, '--health-probe-bind-address=0']).ended;
  expect(code).toBe(1);
  expect(stderr).toMatch(/^error: .*"permissions" at beforeCacheSync.*watch ipclaims\..*list configmaps/m);
});
