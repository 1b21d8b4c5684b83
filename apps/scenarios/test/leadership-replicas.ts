import { ConfigMap, createLogger, createManager } from '@keelson/manager';
import { startControlPlane, startFaultProxy } from '@keelson/testing';
import { afterAll, beforeAll, it } from 'vitest';

/** No test outlasts this Lease, so a hand-over can only come from a release. */
export const LONG = { leaseDurationMs: 600_000, renewDeadlineMs: 400_000, retryPeriodMs: 200 };
/** For tests in which a Lease has to run out. It leaves room for a stall of several seconds. */
export const SHORT = { leaseDurationMs: 8_000, renewDeadlineMs: 7_500, retryPeriodMs: 250 };
export const RENEWAL = { method: 'PUT', path: '/leases/' };

/** Starts a control plane for the file. Each test gets a namespace, and replicas that contend for a Lease in it. */
export function leadershipTests(planeOptions?) {
  let plane;
  beforeAll(async () => {
    plane = await startControlPlane(planeOptions);
    // The first kubeconfig loads a large module, which would stall the leaders of other tests.
    await createManager({ name: 'warm-up', kubeconfig: plane.kubeconfig }).client.defaultNamespace();
  });
  afterAll(() => plane?.stop());
  const define = (register) => (name, body) => register(name, async (context) => body(await setUp(plane, context)));
  return { test: define(it.concurrent), testAlone: define(it) };
}

async function setUp(plane, { expect, onTestFinished }) {
  const namespace = await plane.createNamespace();
  const leases = `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`;
  /** What every replica did, in order. */
  const journal = [];

  /** A manager behind a proxy of its own, not yet started. `election: false` turns the election off. */
  async function replica(identity, { user, election = LONG, ...options } = {}) {
    const proxy = await startFaultProxy(plane, { user });
    const manager = createManager({
      name: 'operator',
      kubeconfig: proxy.kubeconfig,
      leaderElection: election && { namespace, identity, ...election },
      logger: createLogger({ level: 'silent' }),
      ...options,
    });
    manager.done.catch(() => {});
    onTestFinished(async () => {
      await proxy.stop();
      await manager.stop().catch(() => {});
    });
    const terms = [];
    const note = (what, term) => void journal.push(`${identity}${term.number} ${what}`);
    manager.hooks.on('beforeLeaderCacheSync', 'journal', ({ term }) => note('won', terms[terms.push(term) - 1]));
    manager.hooks.on('afterLeaderCacheSync', 'journal', ({ term }) => note('caught up', term));
    manager.hooks.on('leadershipEnded', 'journal', ({ term }) => note(`ended: ${term.reason}`, term));
    /** `work` runs in each term, and the runnable returns when both it and the term's work are over. */
    const leaderWork = (name, work) => {
      const run = async (context) => {
        context.ready();
        const stopped = new Promise((resolve) => context.signal.addEventListener('abort', resolve));
        await Promise.all([work(context), stopped]);
      };
      manager.add({ name, run }, { runOn: 'leader' });
    };
    leaderWork('journal', ({ term, signal }) => {
      note('works', term);
      signal.addEventListener('abort', () => note('rests', term));
    });
    const component = (name) => manager.status.snapshot().components.find((each) => each.name === name);
    const renewals = () =>
      proxy.requests.filter(
        ({ method, path, status }) => method === 'PUT' && path.startsWith(leases) && status === 200,
      );
    return {
      manager,
      proxy,
      terms,
      leaderWork,
      component,
      renewals,
      /** Starts it, and waits until it works in that term. */
      async lead(number = 0) {
        await manager.start();
        await expect.poll(() => journal).toContain(`${identity}${number} works`);
      },
      async follow(holder) {
        await manager.start();
        await expect.poll(() => manager.status.snapshot().holder).toBe(holder);
      },
      /** Waits until renewals have come through for that long. */
      async renewFor(ms) {
        const until = performance.now() + ms;
        await expect.poll(() => renewals().at(-1)?.at ?? 0, { timeout: ms + 30_000 }).toBeGreaterThan(until);
      },
    };
  }

  const lease = () => plane.request('GET', `${leases}/operator`);
  return {
    plane,
    namespace,
    journal,
    replica,
    lease,
    expect,
    onTestFinished,
    holder: async () => (await lease()).spec.holderIdentity,
    /** Writes the Lease as someone else would. */
    writeLease: (spec) =>
      plane.apply({
        apiVersion: 'coordination.k8s.io/v1',
        kind: 'Lease',
        metadata: { namespace, name: 'operator' },
        spec,
      }),
    create: (client, name) => client.create(ConfigMap, { metadata: { namespace, name } }),
  };
}

/** A promise that stays pending until `open` is called. */
export function createGate() {
  let open;
  const passed = new Promise((resolve) => (open = resolve));
  return { passed, open };
}
