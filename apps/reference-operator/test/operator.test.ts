import { cp, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { freePort, startControlPlane } from '@keelson/testing';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { parse } from 'yaml';
import { GROUP, OPERATOR } from '../src/api.js';
import { inProject, launch } from './process.js';

const API = `/apis/${GROUP}/v1`;
const SYSTEM = `${OPERATOR}-system`;
let plane, operator, probes, kubeconfig;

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

async function createClaim(name, spec) {
  const claims = `${API}/namespaces/default/ipclaims`;
  await plane.request('POST', claims, {
    apiVersion: `${GROUP}/v1`,
    kind: 'IPClaim',
    metadata: { name },
    spec,
  });
  return { address: async () => (await find(`${claims}/${name}`))?.status?.address };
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
  // There is no Service network here, so the API server is told the address.
  const webhookAddress = `127.0.0.1:${await freePort()}`;
  const configuration = `/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/${OPERATOR}`;
  const stored = await plane.request('GET', configuration);
  for (const hook of stored.webhooks)
    hook.clientConfig = { url: `https://${webhookAddress}${hook.clientConfig.service.path}` };
  await plane.request('PUT', configuration, stored);

  kubeconfig = await plane.kubeconfigFor({ namespace: SYSTEM, serviceAccount: OPERATOR });
  operator = await startAsDeployed(kubeconfig, webhookAddress);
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

  it('is called by the API server, with a certificate of its own', async ({ expect }) => {
    await expect.poll(() => find(`${API}/ippools/first`)).toHaveProperty('status');
    await expect(createPool('narrow', '192.0.2.0/25')).rejects.toThrow('overlaps the IPPool "first"');
  });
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
  expect(new Set(await addresses()).size).toBe(80);
  await expect.poll(async () => (await find(`${API}/ippools/first`)).status.allocated).toBe(80);
  expect(await standby.stop()).toMatchObject({ code: 0 });
});

it('names every essential right that it lacks, and exits 1', async () => {
  const user = await plane.createUser({ rules: [{ apiGroups: [GROUP], resources: ['*'], verbs: ['list', 'patch'] }] });
  const { code, stderr } = await launch([`--kubeconfig=${user.kubeconfig}`, '--health-probe-bind-address=0']).ended;
  expect(code).toBe(1);
  expect(stderr).toMatch(/^error: .*"permissions" at beforeCacheSync.*watch ipclaims\..*list configmaps/m);
});
