import { cp, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { freePort, startControlPlane } from '@keelson/testing';
import { expect, it } from 'vitest';
import { GROUP, OPERATOR } from '../src/api.js';
import { inProject, launch } from './process.js';

const POOLS = `/apis/${GROUP}/v1/ippools`;
const CLAIMS = `/apis/${GROUP}/v1/namespaces/default/ipclaims`;
const CONFIG_MAPS = '/api/v1/namespaces/default/configmaps';
const EVENTS = '/apis/events.k8s.io/v1/namespaces/default/events';
const team = 'network';

/** Copies the image's files, with a required `team` added to both specs. Resolves with the command that runs them. */
async function tighten(folder) {
  await cp(inProject('image'), folder, { recursive: true });
  let specs = 0;
  for (const name of await readdir(folder)) {
    const code = await readFile(join(folder, name), 'utf8');
    const addTeam = (start, zod) => (specs++, `${start} team: ${zod}.string(),`);
    await writeFile(join(folder, name), code.replace(/^ {2}spec: (\w+)\.object\(\{$/gm, addTeam));
  }
  expect(specs, 'specs that were tightened').toBe(2);
  return [join(folder, 'main.mjs')];
}

it('gives no address twice when a required field is rolled out over claims and pools', async () => {
  await using plane = await startControlPlane({ crds: [inProject('config/crd')] });
  const create = (path, kind, name, spec) =>
    plane.request('POST', path, { apiVersion: `${GROUP}/v1`, kind, metadata: { name }, spec });
  const createPool = (name, spec, query = '') => create(POOLS + query, 'IPPool', name, spec);
  const createClaim = (name, spec, query = '') => create(CLAIMS + query, 'IPClaim', name, spec);
  const byName = async (path, read) =>
    Object.fromEntries((await plane.request('GET', path)).items.map((item) => [item.metadata.name, read(item)]));
  const addresses = () => byName(CLAIMS, ({ status }) => status?.address);
  const shown = () => byName(CONFIG_MAPS, ({ data }) => data.address);
  const ready = () => byName(CLAIMS, ({ status }) => status?.conditions?.find(({ type }) => type === 'Ready'));
  const allocated = () => byName(POOLS, ({ status }) => status?.allocated);

  // The operator as it is serves three claims. One of them then loses its whole spec, as under a still older CRD.
  await plane.apply(...['namespace.yaml', 'rbac.yaml', 'fence.yaml'].map((file) => inProject(`config/${file}`)));
  const kubeconfig = await plane.kubeconfigFor({ namespace: `${OPERATOR}-system`, serviceAccount: OPERATOR });
  const flags = [`--kubeconfig=${kubeconfig}`, '--leader-elect', '--health-probe-bind-address=0'];
  await using before = launch(flags);
  await createPool('office', { cidr: '10.0.0.0/30' });
  for (const name of ['deleted', 'mended', 'bare']) {
    await createClaim(name, { pool: 'office' });
    await expect.poll(shown).toHaveProperty(name);
  }
  const held = { deleted: '10.0.0.0', mended: '10.0.0.1', bare: '10.0.0.2' };
  expect(await addresses()).toEqual(held);
  for (const plural of ['ipclaims', 'ippools']) {
    const loosen = [{ op: 'remove', path: '/spec/versions/0/schema/openAPIV3Schema/required' }];
    await plane.kubectl(['patch', 'crd', `${plural}.${GROUP}`, '--type=json', `--patch=${JSON.stringify(loosen)}`]);
  }
  await expect.poll(() => plane.request('PATCH', `${CLAIMS}/bare`, { spec: null })).toBeDefined();
  await expect.poll(() => createPool('bare', undefined)).toBeDefined();

  // The rollout. There is no Service network here, so the API server is told the webhook's address.
  const command = await tighten(join(plane.directory, 'tightened'));
  const config = join(plane.directory, 'config');
  expect(await launch(['manifests', '--output', config], { command }).ended).toMatchObject({ code: 0 });
  await plane.apply(join(config, 'crd'), join(config, 'webhooks.yaml'));
  const webhookAddress = `127.0.0.1:${await freePort()}`;
  const configuration = `/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/${OPERATOR}`;
  const stored = await plane.request('GET', configuration);
  for (const hook of stored.webhooks)
    hook.clientConfig = { url: `https://${webhookAddress}${hook.clientConfig.service.path}` };
  await plane.request('PUT', configuration, stored);
  const refusal = (creating) => creating.then(String, ({ message }) => message);
  await expect.poll(() => refusal(createClaim('late', { pool: 'office' }, '?dryRun=All'))).toContain('spec.team');
  await expect.poll(() => refusal(createPool('late', { cidr: '10.9.0.0/30' }, '?dryRun=All'))).toContain('spec.team');
  await using after = launch([...flags, `--webhook-bind-address=${webhookAddress}`], { command });
  expect(await before.stop()).toMatchObject({ code: 0 });

  // An invalid pool keeps its range, and serves nobody until it is mended.
  await createClaim('first', { pool: 'office', team });
  await expect.poll(ready).toMatchObject({ first: { status: 'False' } });
  expect((await ready()).first).toMatchObject({ reason: 'PoolInvalid', message: expect.stringContaining('spec.team') });
  await expect
    .poll(() => refusal(createPool('rival', { cidr: '10.0.0.0/24', team }, '?dryRun=All')))
    .toContain('overlaps the IPPool "office"');
  await plane.request('PATCH', `${POOLS}/office`, { spec: { team } });

  // Invalid claims keep their addresses, and count as far as they name a pool.
  await expect.poll(shown).toEqual({ ...held, first: '10.0.0.3' });
  await createClaim('second', { pool: 'office', team });
  await expect.poll(ready).toMatchObject({ second: { reason: 'PoolExhausted' } });
  await expect.poll(allocated).toMatchObject({ office: 3 });

  // They can be mended or deleted, and only a deletion frees an address.
  await plane.request('PATCH', `${CLAIMS}/mended`, { spec: { team } });
  await expect.poll(ready).toMatchObject({ mended: { status: 'True', observedGeneration: 2 } });
  await plane.request('DELETE', `${CLAIMS}/deleted`);
  await expect.poll(addresses).toMatchObject({ second: held.deleted });
  await plane.request('DELETE', `${CLAIMS}/bare`);
  await plane.request('DELETE', `${POOLS}/bare`);
  await createClaim('third', { pool: 'office', team });
  // The server takes no write at all to an object that lacks a required top-level field, so its owner has to mend it.
  const notes = async () => (await plane.request('GET', EVENTS)).items.map(({ note }) => note).join('\n');
  await expect.poll(notes).toMatch(/removing the finalizer failed: .*"bare".*spec: Required value/);
  expect(await shown()).not.toHaveProperty('third');
  await plane.request('PATCH', `${CLAIMS}/bare`, { spec: { pool: 'office', team } });
  const inTheEnd = { mended: held.mended, first: '10.0.0.3', second: held.deleted, third: held.bare };
  await expect.poll(shown).toEqual(inTheEnd);
  expect(await addresses()).toEqual(inTheEnd);
  await expect.poll(allocated).toEqual({ office: 4 });

  const { code, stderr } = await after.stop();
  expect(code).toBe(0);
  expect(stderr).not.toContain('TypeError');
}, 180_000);
