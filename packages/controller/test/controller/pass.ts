import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigMap } from '@keelson/client';
import { defer } from '@keelson/lifecycle/internal';
import { describe, it, vi } from 'vitest';
import { z } from 'zod';
import { cluster, crdOf, kindOf, Widget } from '../operator.js';
import { generationChanged, requeueAfter, TerminalError } from '../../src/index.js';

const NAME = 'example.com/cleanup';

describe.concurrent('a finalizer', () => {
  it('is stored before the first reconcile, and removed only when cleanup returns nothing', async (context) => {
    const { expect } = context;
    const { start, create, read, admin, key } = await cluster(context);
    await create();
    const gate = defer();
    const cleanup = vi.fn(() => gate.promise);
    cleanup.mockRejectedValueOnce(new Error('not yet')).mockReturnValueOnce(requeueAfter(1));
    const run = await start({ finalizer: { name: NAME, cleanup } });
    await run.settle();
    expect(run.passes).toMatchObject([{ metadata: { finalizers: [NAME] } }]);
    await admin.delete(Widget, key());
    await expect.poll(() => cleanup.mock.calls.length).toBe(3);
    expect((await read()).metadata.finalizers).toEqual([NAME]);
    gate.resolve();
    await run.settle();
    expect([await read(), run.passes.length, cleanup.mock.calls.length]).toEqual([undefined, 1, 3]);
  });

  it("neither loses nor brings back another controller's entry", async (context) => {
    const { expect } = context;
    const { start, create, read, edit, admin, key, proxy } = await cluster(context);
    const run = await start({ finalizer: { name: NAME, cleanup() {} } });
    async function race(cause, finalizers) {
      const held = proxy.holdRequest({ method: 'PATCH', times: 1 });
      await cause();
      await held.hit;
      await edit({ metadata: { finalizers } });
      held.release();
      await run.settle();
      return (await read()).metadata.finalizers;
    }
    expect(await race(create, ['a.io/x', 'b.io/x'])).toEqual(['a.io/x', 'b.io/x', NAME]);
    expect(await race(() => admin.delete(Widget, key()), ['b.io/x', NAME])).toEqual(['b.io/x']);
    expect(run.errors()).toEqual([]);
  });

  it('does not clean up again while the watch has yet to report the deletion', async (context) => {
    const { expect } = context;
    const { start, create, admin, key, proxy } = await cluster(context);
    await create();
    const cleanup = vi.fn(() => void proxy.holdReply({ watch: true }));
    const run = await start({ finalizer: { name: NAME, cleanup } });
    await run.settle();
    await admin.delete(Widget, key());
    await expect.poll(() => cleanup).toHaveBeenCalled();
    await run.idle();
    run.controller.trigger(key());
    await run.idle();
    expect(cleanup).toHaveBeenCalledOnce();
  });

  it('runs for a deletion that happened while the controller was down, whatever the filter says', async (context) => {
    const { start, create, read, admin, key } = await cluster(context);
    await create('a', {}, { finalizers: [NAME] });
    await create('foreign', {}, { finalizers: ['b.io/x'] });
    await Promise.all(['a', 'foreign'].map((name) => admin.delete(Widget, key(name))));
    const cleaned = [];
    const cleanup = ({ metadata }) => void cleaned.push(metadata.name);
    const run = await start({ filter: () => false, finalizer: { name: NAME, cleanup } });
    await run.settle();
    context.expect([await read(), cleaned, run.passes]).toEqual([undefined, ['a'], []]);
  });

  it('is owed to an object that is deleted as it lands', async (context) => {
    const { expect } = context;
    const { start, create, admin, key } = await cluster(context);
    const cleaned = new Set();
    const cleanup = ({ metadata }) => void cleaned.add(metadata.name);
    const run = await start({ concurrency: 4, finalizer: { name: NAME, cleanup } });
    for (let index = 0; index < 160; index++) {
      await create(`o${index}`);
      if (index === 0) await expect.poll(() => run.passes).toHaveLength(1);
      await sleep(index % 8);
      await admin.delete(Widget, key(`o${index}`));
    }
    await run.settle();
    await expect
      .poll(() => run.passes.map(({ metadata }) => metadata.name).filter((name) => !cleaned.has(name)))
      .toEqual([]);
  });

  it('is owed to an object that loses it and is deleted before the controller hears of either', async (context) => {
    const { expect } = context;
    const { start, create, edit, admin, key, proxy } = await cluster(context);
    await create();
    const cleanup = vi.fn((_, { status }) => status.condition('Ready', false, 'Deleting'));
    cleanup.mockRejectedValueOnce(new Error('not yet'));
    const run = await start({ finalizer: { name: NAME, cleanup } });
    await run.settle();
    const held = proxy.holdReply({ watch: true });
    await edit({ metadata: { finalizers: null } });
    await admin.delete(Widget, key());
    held.release();
    await expect.poll(() => cleanup).toHaveBeenCalledTimes(2);
    await run.settle();
    expect([cleanup.mock.calls.length, run.controller.details().failing]).toEqual([2, []]);
  });

  it('comes back after a replace that no filter lets through', async (context) => {
    const { start, create, read, admin, key } = await cluster(context);
    await create();
    const run = await start({ filter: generationChanged, finalizer: { name: NAME, cleanup() {} } });
    await run.settle();
    const { resourceVersion } = (await read()).metadata;
    await admin.update(Widget, { metadata: { ...key(), resourceVersion }, spec: {} });
    await context.expect.poll(async () => (await read()).metadata.finalizers).toEqual([NAME]);
  });

  it.for(['runs', 'has restarted'])(
    'is cleaned up at the deletion, not when the object leaves the selector, while the controller %s',
    async (mode, context) => {
      const { expect } = context;
      const { start, create, read, edit, admin, key } = await cluster(context);
      await create('a', { size: 1 }, { labels: { team: 'shop' } });
      const cleanup = vi.fn();
      const options = { labelSelector: { team: 'shop' }, finalizer: { name: NAME, cleanup } };
      let run = await start(options);
      await run.settle();
      await edit({ metadata: { labels: null } }).then(run.settle);
      if (mode === 'has restarted') run = await run.stop().then(() => start(options));
      await run.settle();
      expect([cleanup.mock.calls, (await read()).metadata.finalizers]).toEqual([[], [NAME]]);
      await admin.delete(Widget, key());
      await expect.poll(read).toBeUndefined();
      expect(cleanup.mock.calls).toMatchObject([[{ spec: { size: 1 } }, {}]]);
    },
  );

  it('when there is none, leaves terminating objects to reconcile', async (context) => {
    const { start, create, admin, key } = await cluster(context);
    await create('a', {}, { finalizers: ['b.io/x'] });
    const run = await start({ filter: generationChanged });
    await admin.delete(Widget, key());
    await run.settle();
    context.expect(run.passes.at(-1).metadata.deletionTimestamp).toBeDefined();
  });
});

describe.concurrent('onDeleted', () => {
  it.for([
    ['is retried', new Error('later'), ['deleted', 'deleted', 'namesake']],
    ['is given up after a terminal error', new TerminalError('never'), ['deleted', 'namesake']],
  ])('%s, before a namesake is reconciled', async ([, error, expected], context) => {
    const { start, create, admin, key, read } = await cluster(context);
    const { uid } = (await create()).metadata;
    const heard = [];
    const run = await start({
      reconcile: ({ metadata }) => void (metadata.uid === uid || heard.push('namesake')),
      async onDeleted({ metadata }) {
        if (heard.push(metadata.uid === uid ? 'deleted' : 'wrong') > 1) return;
        await context.expect.poll(() => read()).toBeDefined();
        throw error;
      },
    });
    await admin.delete(Widget, key());
    await create();
    await context.expect.poll(() => heard).toContain('namesake');
    context.expect(heard.slice(0, expected.length)).toEqual(expected);
    context.expect(run.errors()).toMatchObject([{ err: error }]);
  });

  it('hears of every selected object when their CRD is deleted', async (context) => {
    const { start, admin, key, plane } = await cluster(context);
    const Doomed = kindOf('Doomed');
    await plane.installCrds(crdOf(Doomed));
    const labels = { team: 'shop' };
    for (let index = 0; index < 100; index++) await admin.create(Doomed, { metadata: { ...key(`o${index}`), labels } });
    const heard = new Set();
    const options = {
      labelSelector: labels,
      onFailure: 'retry',
      onDeleted: ({ metadata }) => void heard.add(metadata.name),
    };
    const run = await start(options, Doomed);
    await run.idle();
    await plane.removeCrd('doomeds.example.com');
    await context.expect.poll(() => [heard.size, run.controller.details().failing]).toEqual([100, []]);
  });
});

describe.concurrent('an object that fails its schema', () => {
  const Tightened = kindOf('Widget', {
    spec: z.object({ size: z.number().max(5).optional(), mark: z.number().optional() }),
  });

  it('is not reconciled until it is mended, and its owner is told why', async (context) => {
    const { expect } = context;
    const { start, create, edit, events, read } = await cluster(context);
    await create('a', { size: 7 });
    const run = await start({ filter: (_, previous) => !previous, finalizer: { name: NAME, cleanup() {} } }, Tightened);
    await expect
      .poll(events)
      .toEqual([expect.stringMatching(/^Warning InvalidObject: not reconciled, as .*spec\.size/)]);
    expect(run.controller.details().failing).toMatchObject([{ message: expect.stringContaining('spec.size') }]);
    expect([run.passes, (await read()).metadata.finalizers]).toEqual([[], undefined]);
    await edit({ spec: { size: 5 } }).then(run.settle);
    expect([run.passes.length, run.controller.details().failing]).toEqual([1, []]);
  });

  it('can still be deleted', async (context) => {
    const { expect } = context;
    const { start, create, admin, key, read, events } = await cluster(context);
    await create('a', { size: 7 }, { finalizers: [NAME] });
    await admin.delete(Widget, key());
    const [cleanup, onDeleted] = [vi.fn(), vi.fn()];
    await start({ finalizer: { name: NAME, cleanup }, onDeleted }, Tightened);
    await expect.poll(() => onDeleted.mock.calls[0]?.[0].spec).toEqual({ size: 7 });
    expect([cleanup.mock.calls[0][0].spec, await read()]).toEqual([{ size: 7 }, undefined]);
    await expect.poll(events).toEqual([expect.stringContaining('InvalidObject')]);
  });
});

describe.concurrent('once a pass has ended', () => {
  it('its signal has aborted, and its apply, status and client refuse to write', async (context) => {
    const { expect } = context;
    const { start, create, key, writes } = await cluster(context);
    await create();
    let kept;
    const run = await start({ owns: [ConfigMap], reconcile: (_, pass) => void (kept = pass) });
    await run.settle();
    await expect(kept.apply(ConfigMap, {})).rejects.toThrow('the pass has ended');
    await expect(kept.status.flush()).rejects.toThrow('the pass has ended');
    await expect(kept.client.create(ConfigMap, { metadata: key() })).rejects.toThrow('the pass has ended');
    expect([kept.signal.aborted, writes()]).toEqual([true, []]);
  });
});
