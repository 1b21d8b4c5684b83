import { Secret } from '@keelson/client';
import { describe, it } from 'vitest';
import { cluster, crdOf, kindOf, Plain, useCrds, Widget } from '../operator.js';
import { TerminalError } from '../../src/index.js';

/** Its CRD knows one field of the status. */
const Narrow = kindOf('Narrow');
const object = (properties) => ({ type: 'object', properties });
const narrow = object({ spec: object({ mark: { type: 'integer' } }), status: object({ phase: { type: 'string' } }) });
useCrds(crdOf(Narrow, narrow));
const STATUS = { method: 'PATCH', path: '/status', times: 1 };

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

  it('is stored on a kind with no status subresource, where it names the generation that it made', async (context) => {
    const { expect } = context;
    const { start, admin, key, read, writes } = await cluster(context);
    await admin.create(Plain, { metadata: key() });
    const run = await start({ reconcile: (_, { status }) => status.condition('Ready', true, 'Done') }, Plain);
    await run.settle();
    const before = writes();
    await run.again();
    const { metadata, status } = await read(Plain);
    expect(status.conditions).toMatchObject([{ status: 'True', observedGeneration: metadata.generation }]);
    expect([writes(), run.errors()]).toEqual([before, []]);
  });

  it('names the generation in a condition that another program wrote without it', async (context) => {
    const { start, create, edit, read, admin, key } = await cluster(context);
    await create();
    await edit({ spec: { x: 1 } });
    const theirs = { type: 'Ready', status: 'True', reason: 'Done', lastTransitionTime: '2020-01-01T00:00:00Z' };
    await admin.patch(Widget, key(), { status: { conditions: [theirs] } }, { subresource: 'status' });
    await (await start({ reconcile: (_, { status }) => status.condition('Ready', true, 'Done') })).settle();
    context.expect((await read()).status.conditions).toEqual([{ ...theirs, observedGeneration: 2 }]);
  });

  it('fails every flush of a field that the installed CRD lacks', async (context) => {
    const { expect } = context;
    const { start, admin, key } = await cluster(context);
    await admin.create(Narrow, { metadata: key() });
    const outcomes = [];
    async function reconcile(_, { status }) {
      status.set({ address: '10.0.0.1' });
      outcomes.push(await status.flush().catch(({ message }) => message));
    }
    const run = await start({ reconcile }, Narrow);
    await run.settle();
    await run.again();
    expect(outcomes).toEqual(Array(2).fill(expect.stringContaining('did not store status.address')));
  });

  it('warns once of a field that the installed CRD lacks, and does not write it again', async (context) => {
    const { expect } = context;
    const { start, admin, key, read, writes } = await cluster(context);
    await admin.create(Narrow, { metadata: key() });
    const run = await start({ reconcile: (_, { status }) => status.set({ phase: 'Up', address: '10.0.0.1' }) }, Narrow);
    await run.settle();
    await run.again();
    expect([(await read(Narrow)).status, writes()]).toEqual([{ phase: 'Up' }, ['PATCH narrows/a/status']]);
    expect(run.lines.filter(({ fields }) => fields)).toMatchObject([{ level: 'warn', fields: ['status.address'] }]);
  });

  it('says that a Secret has none', async (context) => {
    const { start, admin, key } = await cluster(context);
    await admin.create(Secret, { metadata: key() });
    const run = await start({ reconcile: (_, { status }) => status.condition('Ready', true, 'Done') }, Secret);
    await context.expect.poll(() => run.errors()[0]?.err.message).toContain('a Secret has no status');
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
