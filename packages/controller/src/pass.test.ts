import { defer } from '@keelson/lifecycle/internal';
import { describe, it, vi } from 'vitest';
import { Plain, useCluster, Widget } from '../test/operator.js';
import { generationChanged, requeueAfter, TerminalError } from './index.js';

const cluster = useCluster();
const STATUS = { method: 'PATCH', path: '/status', times: 1 };
const NAME = 'example.com/cleanup';

describe.concurrent('status', () => {
  it('merges the changes of a pass into one write, which triggers no pass', async (context) => {
    const { expect } = context;
    const { start, create, read, writes, admin, key } = await cluster(context);
    await create();
    const stored = { theirs: 1, old: 1, map: { kept: 1, old: 1 } };
    await admin.patch(Widget, key(), { status: stored }, { subresource: 'status' });
    const run = await start({
      reconcile(_, { status }) {
        status.set({ old: undefined, map: { old: null, added: 1 } });
        status.set({ list: [1] });
        status.condition('Ready', 'Unknown', 'Starting');
      },
    });
    await run.settle();
    const lastTransitionTime = expect.stringMatching(/^[-\d]+T[:\d]+Z$/);
    expect((await read()).status).toEqual({
      ...{ theirs: 1, map: { kept: 1, added: 1 }, list: [1] },
      conditions: [
        {
          type: 'Ready',
          status: 'Unknown',
          reason: 'Starting',
          message: '',
          observedGeneration: 1,
          lastTransitionTime,
        },
      ],
    });
    expect([run.passes.length, writes()]).toEqual([1, ['PATCH widgets/a/status']]);
  });

  it("moves lastTransitionTime only with the condition's status, and keeps others' conditions", async (context) => {
    const { expect } = context;
    const { start, create, read, edit, admin, key } = await cluster(context);
    await create('a', { ready: true });
    const old = { status: 'True', reason: 'Old', message: '', lastTransitionTime: '2020-01-01T00:00:00Z' };
    const conditions = ['Ready', 'Theirs'].map((type) => ({ ...old, type }));
    await admin.patch(Widget, key(), { status: { conditions } }, { subresource: 'status' });
    const run = await start({
      reconcile({ spec }, { status }) {
        status.condition('Ready', 'Unknown', 'Checking');
        status.condition('Ready', spec.ready, 'Checked');
      },
    });
    const after = async (spec) => (await edit({ spec }).then(run.settle).then(read)).status.conditions;
    await run.settle();
    expect(await after({ other: 1 })).toEqual([
      { ...conditions[0], reason: 'Checked', observedGeneration: 2 },
      conditions[1],
    ]);
    const [flipped] = await after({ ready: false });
    expect(flipped).toMatchObject({ status: 'False', observedGeneration: 3 });
    expect(flipped.lastTransitionTime).not.toBe(old.lastTransitionTime);
  });

  it('writes the conditions that were set before a throw', async (context) => {
    const { start, create, read } = await cluster(context);
    await create();
    const run = await start({
      reconcile(_, { status }) {
        status.condition('Ready', false, 'Broken');
        throw new Error('broken');
      },
    });
    await run.settle();
    context.expect((await read()).status.conditions).toMatchObject([{ reason: 'Broken' }]);
    context.expect(run.errors()[0].err.message).toBe('broken');
  });

  it('tries again after a terminal error only until its condition is stored', async (context) => {
    const { start, create, read, proxy } = await cluster(context);
    proxy.inject(STATUS, { status: 500 });
    await create();
    const run = await start({
      reconcile(_, { status }) {
        status.condition('Ready', false, 'BadSpec');
        throw new TerminalError('bad spec');
      },
    });
    await context.expect.poll(async () => (await read()).status?.conditions).toMatchObject([{ reason: 'BadSpec' }]);
    await run.settle();
    context.expect([run.passes.length, run.metric('workqueue_retries_total')]).toEqual([2, 1]);
  });

  it('triggers no pass by any number of flushes', async (context) => {
    const { start, create, writes } = await cluster(context);
    await create();
    const run = await start({
      async reconcile(widget, { status }) {
        for (let step = 1; step <= 20 && !widget.status; step++) {
          status.set({ step });
          await status.flush();
        }
      },
    });
    await run.settle();
    context.expect([run.passes.length, writes().length]).toEqual([1, 20]);
  });

  it('refuses a flush on a newer version, and drops its changes', async (context) => {
    const { start, create, read, edit } = await cluster(context);
    await create();
    let refusal;
    const run = await start({
      async reconcile(_, { status }) {
        if (refusal) return;
        await edit({ metadata: { labels: { a: 'b' } } });
        status.set({ dropped: true });
        refusal = await status.flush().catch((error) => error);
        status.set({ later: true });
      },
    });
    await run.settle();
    context.expect([refusal.name, (await read()).status]).toEqual(['ConflictError', { later: true }]);
  });

  it('repeats the final write on a newer version, unless the status has changed there', async (context) => {
    const { expect } = context;
    const { start, create, read, edit, proxy, admin, key } = await cluster(context);
    const reconcile = (widget, { status }) => widget.status ?? status.set({ from: widget.metadata.generation });
    const run = await start({ reconcile });
    async function overtake(name, change) {
      const held = proxy.holdRequest(STATUS);
      await create(name);
      await held.hit;
      await change();
      held.release();
      await run.settle();
      return (await read(Widget, name)).status;
    }
    expect(await overtake('a', () => edit({ spec: { x: 1 } }))).toEqual({ from: 1 });
    expect(run.passes.at(-1).metadata.generation).toBe(2);
    const theirs = () => admin.patch(Widget, key('b'), { status: { from: 'them' } }, { subresource: 'status' });
    expect(await overtake('b', theirs)).toEqual({ from: 'them' });
    expect(run.errors()).toEqual([]);
  });

  it('never lands on a namesake', async (context) => {
    const { start, create, read, proxy, admin, key } = await cluster(context);
    const held = proxy.holdRequest(STATUS);
    await create('a', { old: true });
    const run = await start({ reconcile: ({ spec }, { status }) => status.set(spec) });
    await held.hit;
    await admin.delete(Widget, key());
    await create('a', { fresh: true });
    held.release();
    await run.settle();
    context.expect([(await read()).status, run.errors()]).toEqual([{ fresh: true }, []]);
  });

  it('says so when the CRD has no status subresource', async (context) => {
    const { start, admin, key } = await cluster(context);
    await admin.create(Plain, { metadata: key() });
    const run = await start({ reconcile: (_, { status }) => status.set({ x: 1 }) }, Plain);
    await context.expect.poll(() => run.errors()[0]?.err.message).toContain('Plain has no status subresource');
  });

  it('refuses a malformed condition and a late change, and cuts a long message so that it settles', async (context) => {
    const { expect } = context;
    const { start, create, read, writes } = await cluster(context);
    await create();
    let kept;
    const run = await start({
      reconcile: (_, { status }) => (kept = status).condition('Ready', true, 'Long', `x${'😀'.repeat(20_000)}`),
    });
    await run.settle();
    await run.again();
    expect([(await read()).status.conditions[0].message.length, writes().length]).toEqual([32_768, 1]);
    expect(() => kept.condition('Ready', true, 'two words')).toThrow('must be one CamelCase word, got "two words"');
    expect(() => kept.condition('Ready', 'True', 'Fine')).toThrow("must be true, false or 'Unknown'");
    expect(() => kept.set({ x: 1 })).toThrow('the pass has ended');
  });
});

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
});
