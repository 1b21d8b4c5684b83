import { existsSync, readFileSync } from 'node:fs';
import { mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { crd } from '../crd.js';
import { sendHttp1 } from '../http.js';
import { processesMentioning } from '../processes.js';
import { missingBinaries, startControlPlane, startFaultProxy } from '../../src/index.js';

const missing = await missingBinaries('kube-controller-manager', 'kube-scheduler');
const configMaps = (namespace = 'default') => `/api/v1/namespaces/${namespace}/configmaps`;
const configMap = (name, data = {}) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data });
const readConfigMaps = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'list'] }];

let plane;
beforeAll(async () => {
  plane = await startControlPlane({
    crds: [crd('Widget')],
    controllerManager: !missing,
    apiServerFlags: ['--service-account-issuer=https://issuer.invalid'],
  });
});
afterAll(() => plane?.stop());

const send = (path, token, server = plane) =>
  sendHttp1(server.url, { path, ca: readFileSync(server.caFile), headers: { authorization: `Bearer ${token}` } });
const statusFor = async (user, namespace) => (await send(configMaps(namespace), user.token).done).status;
const exists = (path) =>
  plane.request('GET', path).then(Boolean, (error) => (error.code === 404 ? false : Promise.reject(error)));

async function expectGarbageCollection(expect) {
  const widgets = `/apis/example.com/v1/namespaces/${await plane.createNamespace()}/widgets`;
  const widget = { apiVersion: 'example.com/v1', kind: 'Widget' };
  const owner = await plane.request('POST', widgets, { ...widget, metadata: { name: 'owner' } });
  const ownerReferences = [{ ...widget, name: 'owner', uid: owner.metadata.uid }];
  await plane.request('POST', widgets, { ...widget, metadata: { name: 'owned', ownerReferences } });
  await plane.request('DELETE', `${widgets}/owner`);
  await expect.poll(() => exists(`${widgets}/owned`)).toBe(false);
}

describe.concurrent('a running control plane', () => {
  it('merges a PATCH by default, and reports a refusal with its code and message', async () => {
    await plane.apply(configMap('patched', { a: 'next\u0085line' }));
    const patched = await plane.request('PATCH', `${configMaps()}/patched`, { data: { b: '2' } });
    expect(patched.data).toEqual({ a: 'next\u0085line', b: '2' });
    await expect(plane.request('GET', `${configMaps()}/absent`)).rejects.toMatchObject({
      code: 404,
      message: expect.stringContaining('configmaps "absent" not found'),
    });
  });

  it('applies a folder as editors save it, with a resource right behind its CRD, and removes the CRD', async () => {
    const folder = await mkdtemp(join(plane.directory, 'manifests-'));
    const gadget = { apiVersion: 'example.com/v1', kind: 'Gadget', metadata: { name: 'one' } };
    const text = `\uFEFF---\n${stringify(crd('Gadget'))}---\n# nothing\n---\n${stringify(gadget)}---\n`;
    await writeFile(join(folder, 'gadgets.yaml'), text.replaceAll('\n', '\r\n'));
    await writeFile(join(folder, 'kustomization.yaml'), 'resources: [gadgets.yaml]');
    await plane.apply(folder);
    expect(await exists('/apis/example.com/v1/namespaces/default/gadgets/one')).toBe(true);

    await plane.removeCrd('gadgets.example.com');
    expect(await exists('/apis/example.com/v1/gadgets')).toBe(false);
  });

  it('repeats a create that the server held while its new CRD changed', async () => {
    await plane.installCrds(crd('Gizmo'));
    const gizmo = { apiVersion: 'example.com/v1', kind: 'Gizmo', metadata: { name: 'one' } };
    const created = plane.request('POST', '/apis/example.com/v1/namespaces/default/gizmos', gizmo);
    const changed = crd('Gizmo');
    changed.spec.names.shortNames = ['gz'];
    const [stored] = await Promise.all([created, plane.installCrds(changed)]);
    expect(stored).toMatchObject(gizmo);
  });

  it('names the culprit in a bad manifest, and applies nothing', async () => {
    const broken = join(plane.directory, 'broken.yaml');
    await writeFile(broken, 'kind: [');
    await expect(plane.apply(configMap('never'), broken)).rejects.toThrow(`${broken} is not valid YAML`);
    expect(await exists(`${configMaps()}/never`)).toBe(false);
    await expect(plane.apply({ kind: 'ConfigMap' })).rejects.toThrow('lacks apiVersion, metadata.name');
    await expect(plane.apply({ ...configMap('x'), kind: 'Nope' })).rejects.toThrow('cannot apply Nope "x"');
    await expect(plane.installCrds(configMap('x'))).rejects.toThrow('is not a CustomResourceDefinition');
  });

  it('fails at once on a CRD whose names are taken', async () => {
    const twin = crd('Twin');
    twin.spec.names.kind = 'Widget';
    await expect(plane.installCrds(twin)).rejects.toThrow('the names of CRD twins.example.com were refused');
  });

  it('gives a user exactly the rights granted, by the time each call resolves', async () => {
    const [home, other] = [await plane.createNamespace(), await plane.createNamespace('other')];
    const user = await plane.createUser({ namespace: home, rules: readConfigMaps });
    const statuses = async () => [await statusFor(user, home), await statusFor(user, other)];
    expect(await statuses()).toEqual([200, 403]);
    await user.grant(readConfigMaps, { namespace: other });
    expect(await statuses()).toEqual([200, 200]);
    await user.revoke({ namespace: home });
    expect(await statuses()).toEqual([403, 200]);
    await user.grant([{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]);
    await user.revoke({ namespace: other });
    expect(await statuses()).toEqual([200, 200]);
    await user.revoke();
    expect(await statuses()).toEqual([403, 403]);
  });

  it('runs kubectl as the administrator or as a service account', async () => {
    const input = JSON.stringify(configMap('piped'));
    expect(await plane.kubectl(['create', '--validate=false', '-f', '-'], { input })).toBe('configmap/piped created\n');
    const user = await plane.createUser({ name: 'reader' });
    const kubeconfig = await plane.kubeconfigFor({ namespace: 'default', serviceAccount: 'reader' });
    await expect(plane.kubectl(['get', 'secrets'], { kubeconfig })).rejects.toThrow(`"${user.username}" cannot list`);
  });

  it('lets a flag of the caller replace the default', async () => {
    const { token } = await plane.createUser();
    expect(JSON.parse(Buffer.from(token.split('.')[1], 'base64url').toString()).iss).toBe('https://issuer.invalid');
  });

  it('issues client certificates that the API server trusts', async () => {
    const { text } = await sendHttp1(plane.url, {
      method: 'POST',
      path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
      body: '{}',
      ca: readFileSync(plane.caFile),
      ...(await plane.clientCertificate({ user: 'Zoë, O=x', groups: ['a', 'system:b'] })),
    }).done;
    expect(JSON.parse(text).status.userInfo).toMatchObject({
      username: 'Zoë, O=x',
      groups: ['a', 'system:b', 'system:authenticated'],
    });
  });

  it('collects garbage among the CRDs given at the start', async ({ expect, skip }) => {
    if (missing) skip(missing);
    await expectGarbageCollection(expect);
  });

  it('runs a Go contender that takes a Lease and releases it', async ({ expect, skip }) => {
    if (missing) skip(missing);
    const scheduler = await plane.startScheduler({ leaseNamespace: 'default', leaseName: 'go', leaseDuration: 30_000 });
    const lease = async () =>
      (await plane.request('GET', '/apis/coordination.k8s.io/v1/namespaces/default/leases/go')).spec;
    await expect.poll(lease).toMatchObject({ holderIdentity: expect.stringContaining('_'), leaseDurationSeconds: 30 });
    await scheduler.stop();
    expect((await lease()).holderIdentity).toBe('');
  });
});

describe('disruption', () => {
  it('expires old resource versions on compaction', async () => {
    const { metadata } = await plane.request('POST', configMaps(), configMap('compacted'));
    // Events have no watch cache, so etcd answers.
    const path = `/api/v1/namespaces/default/events?resourceVersionMatch=Exact&resourceVersion=${metadata.resourceVersion}`;
    expect(await exists(path)).toBe(true);
    await plane.compactEtcd();
    await expect(plane.request('GET', path)).rejects.toMatchObject({ code: 410 });
  });

  it('comes back on the same port with older data and a new CA', async () => {
    await using proxy = await startFaultProxy(plane);
    const oldCa = readFileSync(plane.caFile);
    await plane.apply(configMap('before'));
    const snapshot = await plane.snapshotEtcd();
    await plane.apply(configMap('after'));
    const watch = send(`${configMaps()}?watch=1&resourceVersion=0`, plane.token, proxy);
    await expect.poll(() => watch.text).toContain('"after"');

    await plane.stopApiServer();
    await watch.done;
    await expect(plane.request('GET', '/version')).rejects.toThrow('ECONNREFUSED');
    expect((await send('/version', plane.token, proxy).done).ending).toBe('reset');

    await plane.restoreEtcd(snapshot);
    await Promise.all([plane.restartApiServer({ rotateCa: true }), plane.startApiServer()]);
    expect([await exists(`${configMaps()}/before`), await exists(`${configMaps()}/after`)]).toEqual([true, false]);
    expect((await sendHttp1(plane.url, { path: '/version', ca: oldCa }).done).ending).toBe('reset');
    expect((await send('/version', plane.token).done).status).toBe(200);
    expect((await send('/version', plane.token, proxy).done).status).toBe(200);
    if (!missing) await expectGarbageCollection(expect);
  });

  it('leaves nothing on stop, and refuses further work', async () => {
    expect(processesMentioning(plane.directory)).not.toEqual([]);
    await Promise.all([plane.stop(), plane[Symbol.asyncDispose]()]);
    expect(processesMentioning(plane.directory)).toEqual([]);
    expect(existsSync(plane.directory)).toBe(false);
    await expect(plane.request('GET', '/version')).rejects.toThrow('the control plane has been stopped');
    await expect(plane.startApiServer()).rejects.toThrow('the control plane has been stopped');
  });
});
