import { setTimeout } from 'node:timers/promises';
import { ConfigMap, generationChanged, Secret, StopError } from '@keelson/manager';
import { describe, it, vi } from 'vitest';
import {
  aborted,
  CHECKPOINTS,
  componentOf,
  createGate,
  ELECTION,
  LOOPBACK,
  probe,
  recorded,
  rejectionOf,
  open,
} from '../support/workbench.js';

const leads = (manager) => () => manager.status.snapshot().leader;

it.concurrent(
  'passes every checkpoint in order, with the informers and readiness that each promises',
  async (context) => {
    const { expect } = context;
    const bench = await open(context);
    const manager = bench.manager({ probes: LOOPBACK });
    const events = [];
    let shared;
    const leaders = manager.cache.informer(Secret, { ...bench.here, runOn: 'leader' });
    manager.hooks.on('beforeCacheSync', 'declare', () => (shared = manager.cache.informer(ConfigMap, bench.here)));
    for (const checkpoint of CHECKPOINTS) {
      manager.hooks.on(checkpoint, 'record', async ({ term }) => {
        const ready = (await probe(manager.ports.probes, '/readyz')) === 200;
        const facts = Object.entries({ shared: shared.synced, leaders: leaders.synced, term, ready });
        events.push(`${checkpoint}: ${facts.flatMap(([name, holds]) => (holds ? name : [])).join(' ')}`);
      });
    }
    manager.add(recorded('replica', events), { runOn: 'every-replica' });
    manager.add(recorded('leader', events), { runOn: 'leader' });
    expect(() => leaders.list()).toThrow('has not synced');
    await manager.start();
    events.push('start() resolved');
    expect(manager.status.snapshot()).toMatchObject({
      state: 'running',
      leader: true,
      checkpoints: CHECKPOINTS.slice(0, 4).map((name) => ({ name })),
    });
    await manager.stop();
    expect(events).toEqual([
      'beforeCacheSync: ',
      'afterCacheSync: shared',
      'replica started',
      'beforeLeaderCacheSync: shared term ready',
      'afterLeaderCacheSync: shared leaders term ready',
      'leader started',
      'start() resolved',
      'beforeShutdown: shared leaders',
      'leader stopped',
      'leadershipEnded: shared leaders term',
      'replica stopped',
      'afterShutdown: ',
    ]);
  },
);

describe.concurrent('a hook at checkpoint 4', () => {
  it('sees all 200 objects, holds every reconcile back for its 3 s, and is skipped by a standby', async (context) => {
    const { expect } = context;
    const bench = await open(context);
    await Promise.all(Array.from({ length: 200 }, (_, index) => bench.putConfigMap(`c${index}`)));
    const [leader, standby] = [0, 1].map(() => {
      const manager = bench.manager({ leaderElection: ELECTION });
      const informer = manager.cache.informer(ConfigMap, bench.here);
      const events = [];
      manager.hooks.on('afterLeaderCacheSync', 'slow', async ({ signal }) => {
        events.push(informer.list().length);
        events.push(await setTimeout(3_000, 'hook ended', { signal }));
      });
      manager.controller(ConfigMap, { ...bench.here, reconcile: () => void events.push('reconcile') });
      return { manager, informer, events };
    });
    await leader.manager.start();
    await expect.poll(leads(leader.manager)).toBe(true);
    await standby.manager.start();
    expect(componentOf(standby.manager, 'configmaps').state).toBe('standby');
    await expect.poll(() => leader.events).toEqual([200, 'hook ended', ...Array(200).fill('reconcile')]);
    expect([standby.events, standby.informer.list().length]).toEqual([[], 200]);
    expect(standby.manager.status.snapshot()).toMatchObject({ state: 'running', leader: false });
  });

  it('frees the Lease before its failure stops the manager', async (context) => {
    const { expect } = context;
    const bench = await open(context);
    const manager = bench.manager({ leaderElection: ELECTION });
    const holders = [];
    const note = async () => holders.push(await bench.holder());
    manager.hooks.on('afterLeaderCacheSync', 'table', () => note().then(() => Promise.reject(new Error('corrupt'))));
    manager.hooks.on('beforeShutdown', 'note', note);
    await expect(manager.run()).rejects.toThrow('hook "table" at afterLeaderCacheSync failed: corrupt');
    expect(holders).toEqual([manager.status.snapshot().identity, '']);
  });

  it('loses only its term to an API outage', async (context) => {
    const bench = await open(context);
    const proxy = await bench.proxy();
    proxy.inject({ path: '/secrets', times: 1 }, { status: 503 });
    const manager = bench.manager({ kubeconfig: proxy.kubeconfig, leaderElection: ELECTION });
    const events = [];
    manager.hooks.on('afterLeaderCacheSync', 'read', ({ client }) =>
      client.list(Secret, { namespace: bench.namespace }),
    );
    manager.hooks.on('leadershipEnded', 'record', () => events.push('term ended'));
    manager.add(recorded('leader', events), { runOn: 'leader' });
    await manager.start();
    await context.expect.poll(() => events).toEqual(['term ended', 'leader started']);
  });
});

it.concurrent('refuses a hook whose checkpoint cannot come again', async (context) => {
  const { expect } = context;
  const manager = (await open(context)).manager();
  const add = (checkpoint) => () => manager.hooks.on(checkpoint, 'late', () => {});
  manager.hooks.on('afterLeaderCacheSync', 'try', () => expect(add('beforeLeaderCacheSync')).toThrow('not come again'));
  await manager.start();
  for (const checkpoint of CHECKPOINTS.slice(0, 4)) expect(add(checkpoint)).toThrow('will not come again');
  await manager.stop();
  for (const checkpoint of CHECKPOINTS) expect(add(checkpoint)).toThrow('will not come again');
});

it.concurrent('starts a leader runnable that was added to a standby once, after the election', async (context) => {
  const { expect } = context;
  const bench = await open(context);
  const [leader, standby] = [0, 1].map(() => bench.manager({ leaderElection: ELECTION }));
  await leader.start();
  await expect.poll(leads(leader)).toBe(true);
  await standby.start();
  const events = [];
  standby.add(recorded('late', events), { runOn: 'leader' });
  await expect.poll(() => standby.status.snapshot().holder).toBe(leader.status.snapshot().identity);
  expect([events, componentOf(standby, 'late').state]).toEqual([[], 'standby']);
  await leader.stop();
  await expect.poll(() => events).toEqual(['late started']);
  await standby.stop();
  expect(events).toEqual(['late started', 'late stopped']);
});

it.concurrent('resyncs a late subscriber and a filtered controller, with no list and nobody else', async (context) => {
  const { expect } = context;
  const bench = await open(context);
  await bench.installWidgets();
  await bench.putWidget('a');
  const proxy = await bench.proxy();
  const manager = bench.manager({ kubeconfig: proxy.kubeconfig });
  const informer = manager.cache.informer(bench.Widget);
  const [others, resyncs, reconcile] = [[], [], vi.fn()];
  informer.subscribe(({ type }) => others.push(type));
  await manager.start();
  const lists = () => proxy.requests.filter(({ watch, path }) => !watch || path.includes('sendInitialEvents')).length;
  const [listsBefore, since] = [lists(), performance.now()];
  informer.subscribe(({ type }) => type === 'resync' && resyncs.push(performance.now() - since), { resyncMs: 2_000 });
  manager.controller(bench.Widget, { filter: generationChanged, resyncMs: 2_000, reconcile });
  await expect.poll(() => resyncs.length >= 2 && reconcile.mock.calls.length >= 3).toBe(true);
  expect(resyncs[1]).toBeGreaterThan(3_000);
  expect([others, lists()]).toEqual([['added'], listsBefore]);
});

describe.concurrent('work that does not settle', () => {
  const deaf = (gate) => ({ name: 'deaf', run: ({ ready }) => (ready(), gate.pass()) });

  it('fails /healthz after a loss and holds the next term back, until it does', async (context) => {
    const { expect } = context;
    const bench = await open(context);
    const manager = bench.manager({ leaderElection: ELECTION, shutdownGraceMs: 500, probes: LOOPBACK });
    const [gate, terms] = [createGate(), vi.fn()];
    const health = () => probe(manager.ports.probes, '/healthz');
    manager.hooks.on('beforeLeaderCacheSync', 'count', terms);
    manager.add(
      { name: 'deaf', run: ({ ready, signal }) => (ready(), gate.pass().then(() => aborted(signal))) },
      { runOn: 'leader' },
    );
    await manager.start();
    await gate.reached;
    await bench.setHolder('');
    await expect.poll(health).toBe(500);
    expect(terms).toHaveBeenCalledOnce();
    gate.open();
    await expect.poll(() => terms).toHaveBeenCalledTimes(2);
    expect(await health()).toBe(200);
  });

  it('makes the stop reject with its name and nothing else, and keeps the Lease', async (context) => {
    const { expect } = context;
    const bench = await open(context);
    const manager = bench.manager({ leaderElection: ELECTION, shutdownGraceMs: 3_000 });
    const gate = createGate();
    manager.add(deaf(gate), { runOn: 'leader' });
    // It settles late, while the rest of the stop is still under way.
    manager.hooks.on('afterShutdown', 'let go', () => setTimeout(20, gate.open()));
    await manager.start();
    await gate.reached;
    const error = await rejectionOf(manager.stop());
    expect(error).toBeInstanceOf(StopError);
    expect([error.unsettled[0], error.failures]).toEqual(['deaf', []]);
    expect(await bench.holder()).toBe(manager.status.snapshot().identity);
    await expect(manager.done).rejects.toBe(error);
  });
});

it.concurrent("stops with an error on a loss under onLoss: 'stop'", async (context) => {
  const bench = await open(context);
  const manager = bench.manager({ leaderElection: { ...ELECTION, onLoss: 'stop' } });
  const failure = rejectionOf(manager.run());
  await context.expect.poll(leads(manager)).toBe(true);
  await bench.setHolder('another');
  context.expect(await failure).toMatchObject({ component: 'leader-election', cause: { reason: 'usurped' } });
});

it.concurrent(
  'stops cleanly while the API server is silent, and says that the Lease was not released',
  async (context) => {
    const { expect } = context;
    const bench = await open(context);
    const proxy = await bench.proxy();
    await bench.putConfigMap('a');
    const manager = bench.manager({ kubeconfig: proxy.kubeconfig, leaderElection: ELECTION });
    const written = createGate();
    written.open();
    manager.controller(ConfigMap, {
      ...bench.here,
      reconcile: ({ metadata }, { client }) =>
        client.patch(ConfigMap, metadata, { data: { a: 'b' } }).then(written.pass),
    });
    await manager.start();
    await written.reached;
    proxy.blackHole((request) => request.method !== 'PATCH');
    await manager.stop();
    expect(bench.logs.map(({ msg }) => msg)).toContainEqual(expect.stringContaining('could not release the Lease'));
  },
);
