import { ConfigMap, Secret } from '@keelson/manager';
import { it } from 'vitest';
import { componentOf, createGate, ELECTION, recorded, open } from '../support/workbench.js';

const namesOf = (manager) => manager.status.snapshot().components.map(({ name }) => name);
const seriesOf = async (manager) =>
  (await manager.metrics.render())
    .split('\n')
    .filter((line) => /^(controller_runtime|workqueue|keelson_informer)/.test(line));

it.concurrent('drains a controller, and then frees its name, informers, status, series and rights', async (context) => {
  const { expect } = context;
  const bench = await open(context);
  const proxy = await bench.proxy();
  const manager = bench.manager({ kubeconfig: proxy.kubeconfig });
  await manager.start();
  const before = { names: namesOf(manager), access: manager.declarations().access };
  const gate = createGate();
  const calls = [];
  const options = {
    ...bench.here,
    owns: [Secret],
    finalizer: { name: 'example.com/hold', cleanup: () => void calls.push('cleanup') },
    onDeleted: () => void calls.push('onDeleted'),
  };
  const handle = manager.controller(ConfigMap, {
    ...options,
    async reconcile(_, { apply }) {
      await gate.pass();
      await apply(Secret, { stringData: { a: 'b' } });
      calls.push('finished');
    },
  });
  await bench.putConfigMap('a');
  await gate.reached;

  const removed = handle.remove();
  expect(componentOf(manager, 'configmaps').state).toBe('stopping');
  expect(() => manager.controller(ConfigMap, { ...bench.here, reconcile() {} })).toThrow('has already been added');
  expect(await seriesOf(manager)).not.toEqual([]);
  gate.open();
  await Promise.all([removed, handle.remove()]);

  expect(calls).toEqual(['finished']);
  expect({ names: namesOf(manager), access: manager.declarations().access }).toEqual(before);
  expect(await seriesOf(manager)).toEqual([]);
  await expect.poll(() => proxy.requests.filter(({ watch, open }) => watch && open)).toEqual([]);
  await expect(handle.whenReady(new AbortController().signal)).rejects.toThrow('has been removed');

  manager.controller(ConfigMap, { ...options, reconcile: () => void calls.push('again') });
  await expect.poll(() => calls).toEqual(['finished', 'again']);
});

it.concurrent('leaves an informer that another controller shares as it is', async (context) => {
  const { expect } = context;
  const bench = await open(context);
  const proxy = await bench.proxy();
  const manager = bench.manager({ kubeconfig: proxy.kubeconfig });
  const seen = [];
  const [first] = ['first', 'second'].map((name) =>
    manager.controller(ConfigMap, {
      ...bench.here,
      name,
      reconcile: ({ metadata }) => void seen.push(`${name} ${metadata.name}`),
    }),
  );
  await manager.start();
  const requests = proxy.requests.length;
  await first.remove();
  await bench.putConfigMap('a');
  await expect.poll(() => seen).toEqual(['second a']);
  expect(proxy.requests.slice(requests).filter(({ watch }) => !watch)).toEqual([]);
});

it.concurrent('removes a runnable before the start, on a standby and for good', async (context) => {
  const { expect } = context;
  const bench = await open(context);
  const [leader, standby] = [1, 2].map(() => bench.manager({ leaderElection: ELECTION }));
  const events = [];
  const [early, late] = ['early', 'late', 'kept'].map((name) =>
    standby.add(recorded(name, events), { runOn: 'leader' }),
  );
  await early.remove();
  await leader.start();
  await expect.poll(bench.holder).not.toBe('');
  await standby.start();
  await late.remove();
  await leader.stop();
  await expect.poll(() => events).toEqual(['kept started']);
  expect(namesOf(standby)).toEqual(['leader-election', 'kept']);
});

it.concurrent('refuses to remove what another runnable needs', async (context) => {
  const { expect } = context;
  const manager = (await open(context)).manager();
  const events = [];
  const base = manager.add(recorded('base', events), { runOn: 'every-replica' });
  const top = manager.add(recorded('top', events), { runOn: 'every-replica', needs: [base] });
  await manager.start();
  await expect(base.remove()).rejects.toThrow('cannot remove "base" while "top" needs it');
  await Promise.all([top.remove(), base.remove()]);
  expect(events).toEqual(['base started', 'top started', 'top stopped', 'base stopped']);
});

it.concurrent('keeps the Lease until a controller that is being removed has drained', async (context) => {
  const { expect } = context;
  const bench = await open(context);
  const manager = bench.manager({ leaderElection: ELECTION });
  const gate = createGate();
  const handle = manager.controller(ConfigMap, { ...bench.here, reconcile: () => gate.pass() });
  const events = [];
  manager.add(recorded('other', events), { runOn: 'leader' });
  await bench.putConfigMap('a');
  await manager.start();
  await gate.reached;
  const ended = Promise.all([handle.remove(), manager.stop()]);
  await expect.poll(() => events).toContain('other stopped');
  expect(await bench.holder()).not.toBe('');
  gate.open();
  await ended;
  expect(await bench.holder()).toBe('');
});
