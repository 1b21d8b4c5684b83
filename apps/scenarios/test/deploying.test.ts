import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { ConfigMap, createLogger, createManager, defineResource, Secret } from '@keelson/manager';
import { generateManifests } from '@keelson/manifests';
import { missingBinaries, startControlPlane } from '@keelson/testing';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { z } from 'zod';

const commandsOf = async (page) =>
  (await readFile(new URL(`../../../docs/${page}`, import.meta.url), 'utf8')).match(/^kubectl .*/gm);
const [INSTALL, UNINSTALL, DELETE_CRDS, DELETE_ALL] = await commandsOf('deploying.md');
const [DROP_CONVERSION] = await commandsOf('crds.md');
const PLAIN_INSTALL = 'kubectl apply -k config';
const CRDS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
/** The namespace controller waits 5 s before its first round, and longer between later ones. */
const ROUNDS = { timeout: 80_000, interval: 200 };

const logger = createLogger({ level: 'silent' });
const reason = await missingBinaries('kube-controller-manager');

let plane;
beforeAll(async () => {
  if (!reason) plane = await startControlPlane({ controllerManager: true });
});
afterAll(() => plane?.stop());

const find = (path) =>
  plane.request('GET', path).catch((error) => (error.code === 404 ? undefined : Promise.reject(error)));
const createNamespace = (name) => plane.request('POST', '/api/v1/namespaces', { metadata: { name } });
const deleteNamespace = (name) => plane.request('DELETE', `/api/v1/namespaces/${name}`);
const findNamespace = (name) => find(`/api/v1/namespaces/${name}`);
const trueConditions = async (name) =>
  ((await findNamespace(name))?.status.conditions ?? [])
    .flatMap((each) => (each.status === 'True' ? each.message : []))
    .join('\n');

const ticketOf = (name, definition?) =>
  defineResource({ group: `${name}.example.com`, version: 'v1', kind: 'Ticket', plural: 'tickets', ...definition });

/** Writes the manifests into a folder, and returns what runs a command of the manual on that folder. */
async function writeConfig(declarations, options) {
  const folder = join(plane.directory, declarations.name);
  for (const [path, text] of generateManifests(declarations, { image: 'desk:1', ...options }).files()) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), text);
  }
  const argument = (word) => word.replace(/^config/, folder).replaceAll("'", '');
  return (command) => plane.kubectl(command.split(' ').slice(1).map(argument));
}

/** Installs an operator for the namespace `name`, runs it under the generated rights, and gives it one object. */
async function install({ expect, onTestFinished }, name, { resource = ticketOf(name), leaderElection, work } = {}) {
  const cleanup = { started: 0, finished: 0, finish: () => {} };
  const mayFinish = new Promise((resolve) => (cleanup.finish = resolve));
  function createOperator(settings) {
    const manager = createManager({ name, logger, ...settings });
    manager.controller(resource, {
      namespaces: [name],
      reconcile() {},
      finalizer: {
        name: 'example.com/cleanup',
        async cleanup() {
          cleanup.started++;
          await (work?.() ?? mayFinish);
          cleanup.finished++;
        },
      },
    });
    return manager;
  }
  await createNamespace(name);
  const declarations = createOperator({ leaderElection }).declarations();
  const run = await writeConfig(declarations, { crds: resource.group ? [resource] : [] });
  await run(INSTALL);
  const namespace = `${name}-system`;
  const kubeconfig = await plane.kubeconfigFor({ namespace, serviceAccount: name });
  // Outside a pod, the election has to be asked for. Demanding the fence fails the start if it was not generated.
  const manager = createOperator({ kubeconfig, leaderElection: { ...leaderElection, namespace, fence: true } });
  onTestFinished(() => (cleanup.finish(), manager.stop()));
  await manager.start();

  const { apiVersion, kind, group, plural } = resource;
  const collection = `/${group ? 'apis' : 'api'}/${apiVersion}/namespaces/${name}/${plural}`;
  await plane.request('POST', collection, { apiVersion, kind, metadata: { name: 'one' } });
  const object = () => find(`${collection}/one`);
  await expect.poll(async () => (await object()).metadata.finalizers).toEqual(['example.com/cleanup']);
  return { run, manager, cleanup, object, path: `${collection}/one` };
}

describe.skipIf(reason).concurrent('the documented install', () => {
  const plain = (name) => ({ name, access: [], shutdownGraceMs: 0 });
  const deploymentOf = async (name) => (await find(`/apis/apps/v1/namespaces/${name}-system/deployments/${name}`)).spec;
  const large = (name) => ticketOf(name, { spec: z.object({}).describe('x'.repeat(300_000)) });

  it.for([
    ['unasked', undefined, 'unasked'],
    ['ported', { name: '80807133.example.com' }, '80807133.example.com'],
  ])('lets an operator lead behind the fence: %s', async ([name, leaderElection, lease], context) => {
    const { expect } = context;
    await install(context, name, { leaderElection });
    const { items } = await find(`/apis/coordination.k8s.io/v1/namespaces/${name}-system/leases`);
    expect(items).toMatchObject([{ metadata: { name: lease }, spec: { holderIdentity: expect.stringMatching(/./) } }]);
    const { items: bindings } = await find('/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings');
    expect(bindings.map(({ spec }) => spec.paramRef)).toContainEqual(
      expect.objectContaining({ name: lease, namespace: `${name}-system` }),
    );
  });

  it('takes a CRD that is too large for a plain apply', async ({ expect }) => {
    const run = await writeConfig(plain('large'), { crds: [large('large')] });
    await run(INSTALL);
    expect(JSON.stringify((await find(`${CRDS}/tickets.large.example.com`)).spec).length).toBeGreaterThan(300_000);
    await expect(run(PLAIN_INSTALL)).rejects.toThrow('Too long');
  });

  it('takes over from a plain apply, removes what that set, and overrules a change by hand', async ({ expect }) => {
    const before = await writeConfig(plain('grown'), { crds: [ticketOf('grown')], env: { OLD: '1' } });
    await before(PLAIN_INSTALL);
    await plane.kubectl(['set', 'image', '-n=grown-system', 'deployment/grown', 'operator=by-hand']);

    const elected = { ...plain('grown'), leaderElection: { name: 'grown', fence: false } };
    const run = await writeConfig(elected, { crds: [large('grown')], image: 'desk:2' });
    await run(INSTALL);
    const { strategy, template } = await deploymentOf('grown');
    expect(strategy.type).toBe('RollingUpdate');
    expect(template.spec.containers[0].image).toBe('desk:2');
    expect(template.spec.containers[0]).not.toHaveProperty('env');
    expect(JSON.stringify((await find(`${CRDS}/tickets.grown.example.com`)).spec).length).toBeGreaterThan(300_000);
  });

  it("keeps a CRD's CA, until the conversion is dropped as documented", async ({ expect }) => {
    const versions = [ticketOf('turned', { storage: true }), ticketOf('turned', { version: 'v2' })];
    const webhooks = { port: 9443, routes: [{ type: 'conversion', path: '/convert', versions }] };
    const run = await writeConfig({ ...plain('turned'), webhooks }, { crds: versions });
    await run(PLAIN_INSTALL);
    const path = `${CRDS}/tickets.turned.example.com`;
    const caBundle = (await readFile(plane.caFile)).toString('base64');
    await plane.request('PATCH', path, { spec: { conversion: { webhook: { clientConfig: { caBundle } } } } });
    await run(INSTALL);
    expect((await find(path)).spec.conversion.webhook.clientConfig.caBundle).toBe(caBundle);

    await writeConfig(plain('turned'), { crds: [versions[0]] });
    await run(DROP_CONVERSION.replace('example.com', 'turned.example.com'));
    await run(INSTALL);
    expect((await find(path)).spec.conversion).toEqual({ strategy: 'None' });
  });
});

describe.skipIf(reason).concurrent('the documented uninstall', () => {
  const remaining = async (run) => (await run('kubectl get --ignore-not-found -o=name -k config')).trim().split('\n');

  it("removes the operator, and none of the users' objects", async (context) => {
    const { expect } = context;
    const { run, manager, object } = await install(context, 'kept');
    const secrets = '/api/v1/namespaces/kept-system/secrets';
    await plane.request('POST', secrets, { metadata: { name: 'theirs' } });
    await manager.stop();

    await run(UNINSTALL);
    expect(await remaining(run)).toEqual([
      'namespace/kept-system',
      'customresourcedefinition.apiextensions.k8s.io/tickets.kept.example.com',
    ]);
    const crd = await find(`${CRDS}/tickets.kept.example.com`);
    for (const { metadata } of [
      await object(),
      await find(`${secrets}/theirs`),
      crd,
      await findNamespace('kept-system'),
    ]) {
      expect(metadata).not.toHaveProperty('deletionTimestamp');
    }
  });

  it('removes everything when asked, after the clean-ups', async (context) => {
    const { expect } = context;
    const { run, manager, cleanup } = await install(context, 'purged');
    const deleting = run(DELETE_CRDS);
    await expect.poll(() => cleanup.started).toBe(1);
    cleanup.finish();
    await deleting;
    await manager.stop();
    await run(DELETE_ALL);
    expect(await remaining(run)).toEqual(['']);
  });
});

describe.skipIf(reason).concurrent("deleting a namespace that holds the operator's Role", () => {
  const rbac = (name, plural) => `/apis/rbac.authorization.k8s.io/v1/namespaces/${name}/${plural}`;
  const held = (name) => new RegExp(`${name} keeps its rights`);
  /** Whether the policy would let the namespace controller take the Role and its binding at this moment. */
  const verdicts = (name) =>
    Promise.all(
      ['roles', 'rolebindings'].map((plural) =>
        plane.request('DELETE', `${rbac(name, plural)}?dryRun=All`).then(() => 'allowed', String),
      ),
    );

  it.for([
    ['custom', undefined],
    ['built-in', ConfigMap],
  ])('ends after a slow cleanup of a %s kind', async ([name, resource], context) => {
    const { expect } = context;
    const { cleanup } = await install(context, name, { resource });
    const { rules } = await find(`/apis/rbac.authorization.k8s.io/v1/clusterroles/${name}`);
    expect(rules.flatMap(({ resources }) => resources).join()).not.toMatch(/tickets|configmaps|role/);
    expect(await verdicts(name)).toEqual(['allowed', 'allowed']);

    await deleteNamespace(name);
    await expect.poll(() => trueConditions(name), ROUNDS).toContain('example.com/cleanup in 1 resource');
    expect(await verdicts(name)).toEqual([expect.stringMatching(held(name)), expect.stringMatching(held(name))]);
    cleanup.finish();
    await expect.poll(() => findNamespace(name), ROUNDS).toBeUndefined();
    expect(cleanup.finished).toBeGreaterThan(0);
  });

  it('ends after a cleanup of 500 ms', async (context) => {
    const { expect } = context;
    const { cleanup } = await install(context, 'brief', { work: () => setTimeout(500) });
    await deleteNamespace('brief');
    await expect.poll(() => findNamespace('brief'), ROUNDS).toBeUndefined();
    expect(cleanup.finished).toBeGreaterThan(0);
  });

  it('keeps the Role while something else refuses the deletion of the object', async (context) => {
    const { expect } = context;
    const { cleanup, path } = await install(context, 'refused');
    const [apiVersion, metadata] = ['admissionregistration.k8s.io/v1', { name: 'in-use' }];
    const rule = { apiGroups: ['refused.example.com'], apiVersions: ['*'], resources: ['*'], operations: ['DELETE'] };
    const policy = { matchConstraints: { resourceRules: [rule] }, validations: [{ expression: 'false' }] };
    const binding = { policyName: 'in-use', validationActions: ['Deny'] };
    await plane.apply(
      { apiVersion, kind: 'ValidatingAdmissionPolicy', metadata, spec: policy },
      { apiVersion, kind: 'ValidatingAdmissionPolicyBinding', metadata, spec: binding },
    );
    await expect.poll(() => plane.request('DELETE', `${path}?dryRun=All`).then(String, String)).toContain('in-use');

    await deleteNamespace('refused');
    await expect.poll(() => trueConditions('refused'), ROUNDS).toContain('in-use');
    expect((await verdicts('refused')).join()).not.toContain('allowed');
    cleanup.finish();
    await plane.kubectl(['delete', 'validatingadmissionpolicybinding', 'in-use']);
    await expect.poll(() => findNamespace('refused'), ROUNDS).toBeUndefined();
  });

  it("does not keep the Role for someone else's finalizer", async (context) => {
    const { expect } = context;
    const { cleanup, path, object } = await install(context, 'foreign');
    await plane.request('PATCH', path, {
      metadata: { finalizers: ['example.com/cleanup', 'example.com/cleanup-too'] },
    });
    cleanup.finish();
    await deleteNamespace('foreign');
    await expect.poll(() => find(`${rbac('foreign', 'roles')}/foreign`), ROUNDS).toBeUndefined();
    expect((await object()).metadata.finalizers).toEqual(['example.com/cleanup-too']);
  });

  it('ends with the operator down, if no object has its finalizer', async (context) => {
    const { expect } = context;
    const { manager, path } = await install(context, 'idle');
    await manager.stop();
    await plane.request('PATCH', path, { metadata: { finalizers: null } });
    await deleteNamespace('idle');
    await expect.poll(() => findNamespace('idle'), ROUNDS).toBeUndefined();
  });

  it('does not hold up an uninstall', async (context) => {
    const { expect } = context;
    const { run, manager } = await install(context, 'down');
    await manager.stop();
    await deleteNamespace('down');
    await expect.poll(() => trueConditions('down'), ROUNDS).toMatch(held('down'));
    await run(UNINSTALL);
    expect((await find(rbac('down', 'roles'))).items).toEqual([]);
  });
});

describe.skipIf(reason).concurrent('the generated rights', () => {
  /** Installs and starts an operator that gives each ConfigMap a Secret, an Event and a finalizer. */
  async function run({ onTestFinished }, name, namespaces, leaderElection) {
    const cleaned = [];
    function createOperator(settings) {
      const manager = createManager({ name, logger, namespaces, leaderElection, ...settings });
      manager.requires({ resource: Secret, verbs: ['get'] });
      manager.controller(ConfigMap, {
        owns: [Secret],
        async reconcile({ metadata }, { apply, client, events }) {
          await apply(Secret, {});
          await client.get(Secret, metadata);
          events.normal('Served', 'served');
        },
        finalizer: { name: 'example.com/cleanup', cleanup: () => setTimeout(500).then(() => void cleaned.push(name)) },
      });
      return manager;
    }
    const declarations = createOperator({}).declarations();
    await (
      await writeConfig(declarations, {})
    )(INSTALL);
    const kubeconfig = await plane.kubeconfigFor({ namespace: `${name}-system`, serviceAccount: name });
    const manager = createOperator({ kubeconfig });
    onTestFinished(() => manager.stop());
    await manager.start();
    return { cleaned, objects: generateManifests(declarations, { image: 'desk:1' }).objects };
  }

  async function expectServed(expect, namespace) {
    await plane.request('POST', `/api/v1/namespaces/${namespace}/configmaps`, { metadata: { name: 'one' } });
    await expect.poll(() => plane.kubectl(['get', 'events', '-n', namespace])).toContain('Served');
  }

  it("need no ClusterRole for 'own'", async (context) => {
    const { objects } = await run(context, 'homely', 'own', { namespace: 'homely-system', fence: false });
    context.expect(objects.filter(({ kind }) => kind.startsWith('Cluster'))).toEqual([]);
    await expectServed(context.expect, 'homely-system');
  });

  it('for a selection are bound in each namespace, and last until it is cleaned up', async (context) => {
    const { expect } = context;
    const { objects, cleaned } = await run(context, 'landlord', { labelSelector: 'landlord' }, false);
    const everywhere = objects.find(({ kind, metadata }) => kind === 'ClusterRole' && metadata.name === 'landlord');
    expect(everywhere.rules).toEqual([{ apiGroups: [''], resources: ['namespaces'], verbs: ['list', 'watch'] }]);

    await createNamespace('lodger');
    const binding = ['--clusterrole=landlord-tenant', '--serviceaccount=landlord-system:landlord'];
    await plane.kubectl(['create', 'rolebinding', 'any-name', '-n', 'lodger', ...binding]);
    await plane.kubectl(['label', 'namespace', 'lodger', 'landlord=']);
    await expectServed(expect, 'lodger');
    await deleteNamespace('lodger');
    await expect.poll(() => findNamespace('lodger'), ROUNDS).toBeUndefined();
    expect(cleaned).not.toEqual([]);
  });
});
