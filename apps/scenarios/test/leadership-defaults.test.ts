import { ConfigMap, createLogger, createManager, TermEndedError } from '@keelson/manager';
import { generateManifests } from '@keelson/manifests';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { createGate, leadershipTests, LONG } from './leadership-replicas.js';

const { test, testAlone } = leadershipTests();
const logger = createLogger({ level: 'silent' });
const image = 'desk:1';
const deploymentOf = ({ objects }) => objects.find(({ kind }) => kind === 'Deployment').spec;

function desk(options?) {
  const manager = createManager({ name: 'desk', logger, ...options });
  manager.hooks.on('afterLeaderCacheSync', 'count', () => {});
  return manager;
}

describe('the manifests', () => {
  it('run one replica and stop it first, unless the election was asked for', () => {
    const [unasked, asked] = [undefined, true].map((leaderElection) =>
      deploymentOf(generateManifests(desk({ leaderElection }).declarations(), { image })),
    );
    expect(unasked).toMatchObject({ replicas: 1, strategy: { type: 'Recreate' } });
    expect(asked).toMatchObject({ replicas: 2, strategy: { type: 'RollingUpdate' } });
  });

  it.for([
    ['beforeLeaderCacheSync', true],
    ['afterLeaderCacheSync', true],
    ['afterCacheSync', false],
  ])('count a hook at %s as leader work: %s', ([checkpoint, isLeaderWork]) => {
    const manager = createManager({ name: 'desk', logger, leaderElection: false });
    manager.hooks.provide(checkpoint, 'state', () => 1);
    const generate = expect(() => generateManifests(manager.declarations(), { image, replicas: 2 }));
    if (isLeaderWork) generate.toThrow("each of the 2 replicas would do the leader's work");
    else generate.not.toThrow();
  });
});

describe('in a pod', () => {
  afterEach(() => void vi.unstubAllEnvs());

  /** A pod's own token is at a fixed path, so `KUBECONFIG` stands in for it. */
  function startPod({ onTestFinished }, kubeconfig, options?) {
    vi.stubEnv('KUBERNETES_SERVICE_HOST', '127.0.0.1');
    vi.stubEnv('KUBECONFIG', kubeconfig);
    const manager = desk(options);
    manager.done.catch(() => {});
    onTestFinished(() => manager.stop().catch(() => {}));
    return manager.start().then(() => manager);
  }

  testAlone('a pod and its replacement take turns, under the generated rights', async (scene) => {
    const { plane, namespace, expect } = scene;
    const { objects } = generateManifests(desk().declarations(), { image, namespace, createNamespace: false });
    await plane.apply(...objects);
    const kubeconfig = await plane.kubeconfigFor({ namespace, serviceAccount: 'desk' });
    await expect.poll(() => plane.kubectl(['auth', 'can-i', 'create', 'leases'], { kubeconfig })).toMatch('yes');
    const evicted = await startPod(scene, kubeconfig);
    await expect.poll(() => evicted.status.snapshot()).toMatchObject({ leader: true });
    const elector = () => evicted.status.snapshot().components.find(({ kind }) => kind === 'elector');
    await expect.poll(elector).toMatchObject({ details: { fence: 'enforced' } });
    const replacement = await startPod(scene, kubeconfig);
    const { holder } = evicted.status.snapshot();
    await expect.poll(() => replacement.status.snapshot()).toMatchObject({ leader: false, holder });
    await evicted.stop();
    await expect.poll(() => replacement.status.snapshot()).toMatchObject({ leader: true, term: 1 });
  });

  testAlone('the start fails without the rights to the Lease, and names them', async (scene) => {
    const { plane, namespace, expect } = scene;
    const { kubeconfig } = await plane.createUser({ namespace });
    await expect(startPod(scene, kubeconfig)).rejects.toThrow(
      `may not create, get, update leases.coordination.k8s.io in "${namespace}", as the Lease "desk" needs`,
    );
  });

  testAlone('leaderElection: false, or a kubeconfig option, needs no Lease', async (scene) => {
    const { plane, namespace, expect } = scene;
    const { kubeconfig } = await plane.createUser({ namespace });
    for (const options of [{ leaderElection: false }, { kubeconfig }]) {
      expect((await startPod(scene, kubeconfig, options)).status.snapshot().leader).toBe(true);
    }
  });
});

test("leaderElection.name shares a Go operator's Lease", async ({ plane, namespace, replica, journal, expect }) => {
  const name = '80807133.example.com';
  const lease = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: { namespace, name } };
  const writeLease = (holderIdentity) =>
    plane.apply({ ...lease, spec: { holderIdentity, leaseDurationSeconds: 600, leaseTransitions: 4 } });
  await writeLease('go');
  const a = await replica('a', { election: { ...LONG, name } });
  await a.follow('go');
  await writeLease('');
  await expect.poll(() => journal).toContain('a5 works');
  expect(a.manager.declarations()).toMatchObject({ name: 'operator', leaderElection: { name } });
});

test("manager.client writes nothing until a lost term's work has settled", async (scene) => {
  const { replica, namespace, writeLease, create, journal, expect } = scene;
  const a = await replica('a');
  const slow = createGate();
  const outcomes = [];
  a.manager.controller(ConfigMap, {
    namespaces: [namespace],
    async reconcile({ metadata }) {
      if (metadata.name !== 'subject') return;
      outcomes.push(await create(a.manager.client, 'in-time'));
      await slow.passed;
      outcomes.push(await create(a.manager.client, 'late').catch((error) => error));
    },
  });
  await a.lead();
  await create(a.manager.client, 'subject');
  await expect.poll(() => outcomes).toHaveLength(1);
  await writeLease({ holderIdentity: 'other', leaseTransitions: 1 });
  await expect.poll(() => journal).toContain('a0 rests');
  slow.open();
  await expect.poll(() => journal).toContain('a0 ended: usurped');

  expect(outcomes[1]).toBeInstanceOf(TermEndedError);
  await create(a.manager.client, 'afterwards');
  const { items } = await a.manager.client.list(ConfigMap, { namespace });
  expect(items.map(({ metadata }) => metadata.name)).toEqual(['afterwards', 'in-time', 'subject']);
});
