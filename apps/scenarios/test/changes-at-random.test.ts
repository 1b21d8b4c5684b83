// Controllers, namespaces and clusters come and go at random, while two replicas pass the Lease back and forth.
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { ConfigMap, createLogger, Secret } from '@keelson/manager';
import { startControlPlane } from '@keelson/testing';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { trackHandles } from './support/handles.js';
import { kubeconfigText } from './support/kubeconfig-text.js';
import { tenantsOf } from './support/tenants.js';
import { open, useWorkbench } from './support/workbench.js';

const SEEDS = process.env.KEELSON_SEED?.split(',').map(Number) ?? [1];
const CHANGES = 1_000;
/** By then every path has run, and its code and buffers are on the heap for good. */
const WARM_UP = 250;
const CHANGES_PER_TERM = 20;
/** One cluster or controller that stayed on the heap each time would take several times this. */
const MAX_GROWTH_BYTES = 2 * 2 ** 20;

setFlagsFromString('--expose-gc');
const gc = runInNewContext('gc');
useWorkbench();
let far;
beforeAll(async () => void (far = await startControlPlane()));
afterAll(() => far?.stop());

const change = fc.record({
  what: fc.constantFrom('controller', 'namespace', 'cluster'),
  which: fc.nat(2),
  waitMs: fc.constantFrom(0, 0, 2, 10, 40),
});

it.for(SEEDS)(
  'runs no key twice at once, deletes nothing and leaves nothing over, seed %i',
  { timeout: 600_000 },
  async (seed, context) => {
    const bench = await open(context);
    const { selection, select, unselect, create, put } = tenantsOf(bench, context);
    const namespaces = [await create('a'), await create('b'), await create('c')];
    const there = await far.createNamespace();
    await far.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace: there, name: 'd' } });

    const [running, faults, passes] = [new Set(), [], new Map()];
    /** What a removed controller or cluster has been given, and must let go of. */
    const given = [];
    function controllerOptions(id) {
      const destroy = ({ metadata }) => void faults.push(`${id} took ${metadata.name} for deleted`);
      async function reconcile(object, { apply }) {
        const key = `${id} ${object.metadata.name}`;
        if (running.has(key)) faults.push(`${key} ran twice at once`);
        running.add(key);
        passes.set(key, object.data?.value);
        await Promise.all([sleep(5), apply(Secret, { metadata: { name: id } })].map((step) => step.catch(() => {})));
        running.delete(key);
      }
      given.push(new WeakRef(reconcile));
      return {
        name: id,
        owns: [Secret],
        concurrency: 3,
        reconcile,
        onDeleted: destroy,
        finalizer: { name: `example.com/${id}`, cleanup: destroy },
      };
    }

    const handles = trackHandles();
    const replicas = ['x', 'y'].map((identity) => {
      const leaderElection = { identity, leaseDurationMs: 600_000, renewDeadlineMs: 400_000, retryPeriodMs: 200 };
      const manager = bench.manager({
        namespaces: selection,
        leaderElection,
        logger: createLogger({ level: 'silent' }),
      });
      const secrets = manager.cache.informer(Secret, { metadataOnly: true });
      secrets.subscribe(
        ({ type, object }) => type === 'deleted' && faults.push(`a handler lost ${object.metadata.name}`),
      );
      manager.hooks.on('afterLeaderCacheSync', 'count', () => secrets.list().length);
      return { manager, parts: new Map() };
    });
    await handles.within(() => Promise.all(replicas.map(({ manager }) => manager.start())));

    const ADD = {
      controller: (manager, id) => manager.controller(ConfigMap, controllerOptions(id)),
      cluster(manager, id) {
        const cluster = manager.cluster(id, { kubeconfig: { text: kubeconfigText(far) }, namespaces: [there] });
        cluster.controller(ConfigMap, controllerOptions(id));
        given.push(new WeakRef(cluster.client));
        return cluster;
      },
    };
    const selected = new Set();
    async function toggle({ what, which }) {
      if (what === 'namespace') {
        const name = namespaces[which];
        return selected.delete(name) ? unselect(name) : select([...selected.add(name)].at(-1));
      }
      const id = `${what}-${which}`;
      await Promise.all(
        replicas.map(({ manager, parts }) => {
          const part = parts.get(id);
          return parts.delete(id)
            ? part.remove()
            : void parts.set(
                id,
                handles.within(() => ADD[what](manager, id)),
              );
        }),
      );
    }

    const leaderOf = () => replicas.map(({ manager }) => manager.status.snapshot()).find(({ leader }) => leader);
    /** The Lease goes to whoever wants it once its holder has drained, as at a stop. */
    async function passLease() {
      const { identity, term } = await expect.poll(leaderOf).toBeDefined().then(leaderOf);
      await bench.setHolder('nobody');
      const { manager } = replicas.find((replica) => replica.manager.status.snapshot().identity === identity);
      const hasEnded = () =>
        manager.status
          .snapshot()
          .checkpoints.some((passed) => passed.name === 'leadershipEnded' && passed.term === term);
      await expect.poll(hasEnded, { interval: 2 }).toBe(true);
      await bench.setHolder('');
    }

    const openWatches = async (plane) => {
      const metrics = await plane.kubectl(['get', '--raw', '/metrics']);
      const counts = metrics.matchAll(
        /^apiserver_longrunning_requests\{.*resource="(?:configmaps|secrets)",scope="namespace".*verb="WATCH".* (\d+)$/gm,
      );
      return [...counts].reduce((sum, [, count]) => sum + Number(count), 0);
    };
    const seriesOf = async ({ manager }) =>
      (await manager.metrics.render())
        .split('\n')
        .map((line) => line.replace(/ \S+$/, ''))
        // The home cluster's requests get a series for each status code that has been seen.
        .filter(
          (line) =>
            !line.includes(new URL(bench.plane.url).host) &&
            !line.startsWith('keelson_checkpoint') &&
            !line.startsWith('#'),
        );
    const idleState = async () => ({
      watches: await Promise.all([bench.plane, far].map(openWatches)),
      series: await Promise.all(replicas.map(seriesOf)),
    });
    const idle = await idleState();

    /** Takes everything away again, and resolves with the size of the heap. */
    async function clear() {
      for (const name of [...selected]) await toggle({ what: 'namespace', which: namespaces.indexOf(name) });
      for (const id of [...replicas[0].parts.keys()]) await toggle({ what: id.split('-')[0], which: id.split('-')[1] });
      await expect.poll(idleState, { interval: 250 }).toEqual(idle);
      await expect.poll(() => (gc(), given.filter((reference) => reference.deref()).length), { interval: 250 }).toBe(0);
      given.length = 0;
      gc();
      return process.memoryUsage().heapUsed;
    }

    let warmHeap;
    for (const [step, next] of fc.sample(change, { seed, numRuns: CHANGES, unbiased: true }).entries()) {
      if (step === WARM_UP) warmHeap = await clear();
      await Promise.all([toggle(next), step % CHANGES_PER_TERM === 0 && passLease()]);
      await sleep(next.waitMs);
    }

    for (const which of [0, 1, 2]) {
      if (!selected.has(namespaces[which])) await toggle({ what: 'namespace', which });
      if (!replicas[0].parts.has(`controller-${which}`)) await toggle({ what: 'controller', which });
      await put(namespaces[which], 'abc'[which], 'last');
    }
    await expect
      .poll(() => [...passes].filter(([key, value]) => key.startsWith('controller') && value === 'last'))
      .toHaveLength(9);
    expect([...passes.keys()].filter((key) => key.startsWith('cluster'))).toHaveLength(3);
    expect(leaderOf().term).toBeGreaterThanOrEqual(CHANGES / CHANGES_PER_TERM);
    expect(faults).toEqual([]);
    expect((await clear()) - warmHeap).toBeLessThan(MAX_GROWTH_BYTES);
    await Promise.all(replicas.map(({ manager }) => manager.stop()));
    expect(await handles.leaked()).toEqual([]);
  },
);
