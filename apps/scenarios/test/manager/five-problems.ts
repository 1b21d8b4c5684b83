import { ConfigMap } from '@keelson/manager';
import { describe, it, vi } from 'vitest';
import { trackHandles } from '../support/handles.js';
import { aborted, componentOf, ELECTION, LOOPBACK, probe, open } from '../support/workbench.js';

describe.concurrent('the five problems', () => {
  it('state is built from a full cache before anything acts, and anew in each term', async (context) => {
    const { expect } = context;
    const bench = await open(context);
    await bench.putConfigMap('a');
    const manager = bench.manager({ leaderElection: ELECTION });
    const informer = manager.cache.informer(ConfigMap, bench.here);
    const count = async () => informer.list().length;
    const atStart = manager.hooks.provide('afterCacheSync', 'count', count);
    const inTerm = manager.hooks.provide('afterLeaderCacheSync', 'count', count);
    const passes = [];
    const reconcile = (_, { term }) => void passes.push({ term, counts: [atStart.get(), inTerm.get(term)] });
    manager.controller(ConfigMap, { ...bench.here, reconcile });
    expect(() => atStart.get()).toThrow('has not been built yet');
    await manager.start();
    await expect.poll(() => passes[0]?.counts).toEqual([1, 1]);

    await bench.setHolder('another');
    await aborted(passes[0].term.signal);
    expect(() => inTerm.get(passes[0].term)).toThrow('has ended');
    await bench.putConfigMap('b');
    await bench.setHolder('');
    await expect.poll(() => passes[1]?.counts).toEqual([1, 2]);
  });

  it("start() returns, and a leader runnable's one signal aborts on a loss and on a stop alike", async (context) => {
    const { expect } = context;
    const bench = await open(context);
    const manager = bench.manager({ leaderElection: ELECTION });
    const signals = [];
    const run = ({ signal, ready }) => (signals.push(signal), ready(), aborted(signal));
    const abortedSoFar = () => signals.map((signal) => signal.aborted);
    manager.add({ name: 'sweeper', run }, { runOn: 'leader' });
    await manager.start();
    await expect.poll(abortedSoFar).toEqual([false]);
    await bench.setHolder('another');
    await expect.poll(abortedSoFar).toEqual([true]);
    expect(manager.status.snapshot()).toMatchObject({ state: 'running', leader: false });
    await bench.setHolder('');
    await expect.poll(abortedSoFar).toEqual([true, false]);
    await manager.stop();
    expect(abortedSoFar()).toEqual([true, true]);
  });

  it('declaring starts nothing, and each handler keeps its own resync period', async (context) => {
    const { expect } = context;
    const bench = await open(context);
    await bench.putConfigMap('a');
    const handles = trackHandles();
    const [hourly, often] = [[], []];
    const { manager, informer } = handles.within(() => {
      const manager = bench.manager({ probes: LOOPBACK, leaderElection: ELECTION });
      const informer = manager.cache.informer(ConfigMap, bench.here);
      informer.subscribe(({ type }) => hourly.push(type), { resyncMs: 3_600_000 });
      return { manager, informer };
    });
    expect(await handles.leaked()).toEqual([]);
    await manager.start();
    informer.subscribe(({ type }) => often.push(type), { resyncMs: 50 });
    await expect.poll(() => often.slice(0, 4)).toEqual(['added', 'resync', 'resync', 'resync']);
    expect(hourly).toEqual(['added']);
  });

  it.for(['before the start', 'while leading'])('stop() %s leaves no handle open', async (phase, context) => {
    const { expect } = context;
    const bench = await open(context);
    const configMap = await bench.putConfigMap('a');
    const handles = trackHandles();
    const [reconcile, afterShutdown] = [vi.fn(), vi.fn()];
    const manager = bench.manager({ probes: LOOPBACK, metrics: LOOPBACK, leaderElection: ELECTION });
    manager.controller(ConfigMap, { ...bench.here, resyncMs: 60_000, reconcile });
    manager.hooks.on('afterShutdown', 'note', afterShutdown);
    await handles.within(async () => {
      await manager.client.get(ConfigMap, configMap.metadata);
      manager.events.about(configMap).normal('Seen', 'seen');
      if (phase === 'while leading') await manager.start();
    });
    if (phase === 'while leading') await expect.poll(() => reconcile).toHaveBeenCalled();
    expect(handles.open()).not.toEqual([]);
    await handles.within(() => Promise.all([manager.stop(), manager.done]));
    expect(await handles.leaked()).toEqual([]);
    expect(afterShutdown).toHaveBeenCalledTimes(phase === 'while leading' ? 1 : 0);
  });

  it('a controller that cannot start shows its cause, fails its probe, and starts when it can', async (context) => {
    const { expect } = context;
    const bench = await open(context);
    const manager = bench.manager({ probes: LOOPBACK });
    manager.controller(bench.Widget, { onFailure: 'retry', reconcile() {} });
    await manager.start();
    const { probes } = manager.ports;
    const { components } = await (await fetch(`http://127.0.0.1:${probes}/statusz`)).json();
    expect(components.find(({ name }) => name === 'widgets')).toMatchObject({
      kind: 'controller',
      state: 'retrying',
      reason: 'ResourceNotServed',
      message: expect.stringContaining('is its CRD installed?'),
    });
    expect(await probe(probes, '/readyz/widgets')).toBe(500);
    await bench.installWidgets();
    await expect.poll(() => componentOf(manager, 'widgets').state).toBe('running');
    expect(await probe(probes, '/readyz/widgets')).toBe(200);
  });
});
