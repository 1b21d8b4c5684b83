import { getEventListeners } from 'node:events';
import { createManualClock, pause, whenAborted } from '@keelson/lifecycle';
import { Readiness } from '@keelson/lifecycle/internal';
import { describe, expect, it, vi } from 'vitest';
import { createHooks, HookError } from './index.js';

function setUp(options = {}) {
  const clock = createManualClock();
  const [lines, passed, verdicts] = [[], [], []];
  const listed = {};
  const write = (fields, message) => lines.push(message ?? fields);
  const log = { debug() {}, info: write, warn: write, error: write, child: () => log };
  const status = {
    component: ({ name }) => ({ set: ({ state }) => (listed[name] = state), remove: () => delete listed[name] }),
    checkpoint: (checkpoint) => passed.push(checkpoint),
  };
  const [stopping, overrun] = [new AbortController(), new AbortController()];
  const report = (verdict) => verdicts.push(verdict) && verdict.action === 'fail' && stopping.abort(verdict.error);
  const scope = { signal: stopping.signal, overrun: overrun.signal, busy: () => () => {}, report };
  const checkpoints = {
    boot: {},
    lead: { perTerm: true, isTransient: ({ cause }) => cause.message === 'outage' },
    resign: { perTerm: true, closing: true },
    exit: { closing: true },
  };
  const hooks = createHooks({ checkpoints, telemetry: { log, status, clock }, ...options });
  const run = (checkpoint, context = {}) => hooks.run(checkpoint, context, scope).catch((error) => error);
  return { hooks, run, clock, lines, listed, passed, verdicts, scope, stopping, overrun };
}

function newTerm(number) {
  const ended = new AbortController();
  return { number, signal: ended.signal, end: () => ended.abort() };
}

const failing = (message) => vi.fn(() => Promise.reject(new Error(message)));
const never = () => new Promise(() => {});

describe('a checkpoint', () => {
  it('runs its hooks one at a time in order, lists only the one that runs, and records their times', async () => {
    const { hooks, run, clock, listed, passed, lines } = setUp();
    const seen = [];
    hooks.on('boot', 'slow', async ({ signal, shop }) => {
      await pause(6_000, signal, clock);
      seen.push(shop);
      hooks.on('boot', 'added meanwhile', () => seen.push('third'));
    });
    hooks.on('boot', 'quick', () => seen.push('second'));
    run('boot', { shop: 'first' });
    await clock.advance(5_999);
    expect([seen, listed, lines]).toEqual([[], { 'hook:boot/slow': 'starting' }, ['still waiting for hook:boot/slow']]);
    await clock.advance(1);
    expect([seen, listed, clock.timers]).toEqual([['first', 'second', 'third'], {}, 0]);
    expect(passed).toMatchObject([{ name: 'boot', durationMs: 6_000, hooks: [{ durationMs: 6_000 }, {}, {}] }]);
  });

  it('refuses a hook that could never run', async () => {
    const { hooks, run } = setUp();
    await Promise.all([run('boot'), run('lead', { term: newTerm(1) })]);
    expect(() => hooks.on('boot', 'late', () => {})).toThrow('"late": boot will not come again');
    hooks.on('lead', 'next term', () => {});
    hooks.close('lead');
    expect(() => hooks.provide('lead', 'late', () => {})).toThrow('lead will not come again');
  });

  it('refuses a second run while the only one is under way', async () => {
    const { hooks, run } = setUp();
    const handler = vi.fn();
    hooks.on('boot', 'a', handler);
    const [, second] = await Promise.all([run('boot'), run('boot')]);
    expect([handler.mock.calls.length, second?.message]).toEqual([1, 'boot will not come again']);
  });

  it('names the culprit of bad input', () => {
    const { hooks } = setUp();
    hooks.on('boot', 'a', () => {});
    expect(() => hooks.on('boot', 'a', () => {})).toThrow('"a" has already been added at boot');
    expect(() => hooks.on('bot', 'b', () => {})).toThrow('no checkpoint "bot" (known: boot, lead');
    expect(() => hooks.on('boot', () => {})).toThrow('name must be a string');
    expect(() => hooks.on('boot', 'b', () => {}, { timeoutMs: '5s' })).toThrow(/"b": timeoutMs must be .*'5s'/);
    expect(() => createHooks({ checkpoints: { boot: { perterm: true } } })).toThrow('unknown option "perterm"');
  });
});

describe('a hook that fails', () => {
  it("ends the run under 'fail', with an error that names hook and checkpoint", async () => {
    const { hooks, run, passed } = setUp();
    const next = vi.fn();
    hooks.on('boot', 'a', failing('no disk'));
    hooks.on('boot', 'b', next);
    const error = await run('boot');
    expect(error).toBeInstanceOf(HookError);
    expect(error).toMatchObject({ message: 'hook "a" at boot failed: no disk', cause: { message: 'no disk' } });
    expect([next.mock.calls, passed]).toEqual([[], []]);
  });

  it('is abandoned at its timeout, with its signals aborted and its late result dropped', async () => {
    const { hooks, run, clock, verdicts } = setUp({ onFailure: 'continue' });
    let seen;
    const late = (context) => ((seen = context), pause(200, new AbortController().signal, clock));
    const value = hooks.provide('boot', 'a', late, { timeoutMs: 100 });
    run('boot', (interrupted) => ({ interrupted }));
    await clock.advance(100);
    expect(verdicts[0].error.message).toBe('hook "a" at boot failed: it timed out after 100 ms');
    expect([seen.signal.aborted, seen.interrupted.aborted]).toEqual([true, true]);
    await clock.advance(100);
    expect(() => value.get()).toThrow('has not been built');
  });

  it("is retried behind the checkpoint under 'retry', quietly, until it passes", async () => {
    const { hooks, run, clock, listed, lines } = setUp({ onFailure: 'retry' });
    const handler = failing('not yet');
    const value = hooks.provide('boot', 'a', handler);
    await run('boot');
    await clock.advance(59_000);
    expect([listed, lines.length]).toEqual([{ 'hook:boot/a': 'retrying' }, 2]);
    handler.mockResolvedValue(7);
    await clock.advance(4_000);
    await hooks.settled();
    expect([value.get(), listed, lines.at(-1)]).toEqual([7, {}, 'hook:boot/a has recovered']);
  });

  it('is retried no more after a stop', async () => {
    const { hooks, run, clock, listed, stopping } = setUp({ onFailure: 'retry' });
    hooks.on('boot', 'a', failing('not yet'));
    await run('boot');
    stopping.abort();
    await hooks.settled();
    expect([listed, clock.timers]).toEqual([{ 'hook:boot/a': 'stopped' }, 0]);
  });

  it('is handed to the caller in a term, and retried whatever its policy if the failure is transient', async () => {
    const { hooks, run, verdicts } = setUp();
    hooks.on('lead', 'a', failing('a bug').mockRejectedValueOnce(new Error('outage')));
    expect(await run('lead', { term: newTerm(1) })).toMatchObject({ action: 'retry' });
    expect(await run('lead', { term: newTerm(2) })).toMatchObject({ action: 'fail', component: 'hook:lead/a' });
    expect(verdicts).toEqual([]);
  });

  it("stays failed under 'continue', and lets this term and the next go on", async () => {
    const { hooks, run, listed, passed } = setUp();
    const handler = failing('a bug');
    hooks.on('lead', 'a', handler, { onFailure: 'continue' });
    for (const number of [1, 2]) expect(await run('lead', { term: newTerm(number) })).toBeUndefined();
    expect([handler.mock.calls.length, listed]).toEqual([1, { 'hook:lead/a': 'failed' }]);
    expect(passed).toMatchObject([{ term: 1, hooks: [{ failed: true }] }, { term: 2 }]);
  });

  it('holds up no other hook on the way out, and is heard of even with no scope', async () => {
    const { hooks } = setUp();
    const last = vi.fn(({ signal }) => signal.aborted);
    hooks.on('exit', 'a', failing('first'));
    hooks.on('exit', 'b', failing('second'));
    hooks.on('exit', 'c', last);
    await expect(hooks.run('exit', {})).rejects.toThrow(/first.*second/);
    expect(last).toHaveReturnedWith(false);
  });
});

describe('a stop', () => {
  it('aborts the hook, waits for it to return, and is no failure', async () => {
    const { hooks, run, clock, stopping, verdicts, lines } = setUp();
    const seen = [];
    hooks.on('boot', 'a', async ({ signal }) => {
      await whenAborted(signal).then(() => pause(100, new AbortController().signal, clock));
      seen.push('returned');
      signal.throwIfAborted();
    });
    hooks.on('boot', 'b', () => seen.push('b'));
    run('boot').then((reason) => seen.push(reason));
    await clock.advance(0);
    stopping.abort('stop');
    await clock.advance(100);
    expect([seen, verdicts, lines]).toEqual([['returned', 'stop'], [], []]);
  });

  it('logs any other error of a hook that it cut off', async () => {
    const { hooks, run, stopping, lines } = setUp();
    hooks.on('boot', 'a', () => (stopping.abort(), JSON.parse('{')));
    await run('boot');
    expect(lines).toEqual(['hook:boot/a failed after it was cut off']);
  });

  it('abandons a deaf hook at the overrun', async () => {
    const { hooks, run, clock, stopping, overrun } = setUp();
    hooks.on('boot', 'deaf', never);
    const running = run('boot');
    await clock.advance(0);
    stopping.abort('stop');
    overrun.abort();
    expect([await running, clock.timers]).toEqual(['stop', 0]);
  });
});

it('waits for what a hook needs, outside its timeout, until that is overdue', async () => {
  const { hooks, run, clock, listed } = setUp();
  const [table, index] = [new Readiness(), new Readiness()];
  const handler = vi.fn();
  hooks.on('boot', 'a', handler, { needs: [table], timeoutMs: 10 });
  hooks.on('boot', 'b', handler, { needs: [index] });
  const running = run('boot');
  table.setback({ error: new Error('not yet'), attempt: 1, overdue: false });
  await clock.advance(1_000);
  expect([handler.mock.calls.length, listed]).toEqual([0, { 'hook:boot/a': 'retrying' }]);
  table.ready();
  index.setback({ error: new Error('never'), attempt: 9, overdue: true });
  expect((await running).message).toBe('hook "b" at boot failed: never');
  expect(handler).toHaveBeenCalledOnce();
});

it('keeps a provided value for its own term alone', async () => {
  const { hooks, run } = setUp();
  const value = hooks.provide('lead', 'table', async ({ term }) => `of term ${term.number}`);
  const [first, second] = [newTerm(1), newTerm(2)];
  await run('lead', { term: first });
  expect(value.get(first)).toBe('of term 1');
  expect(() => value.get(second)).toThrow('"table" (provided at lead) has not been built yet');
  expect(() => value.get()).toThrow('call get(term)');
  first.end();
  await run('lead', { term: second });
  expect(() => value.get(first)).toThrow('term 1 has ended');
  expect(value.get(second)).toBe('of term 2');
});

it('leaves no listener behind for each term that has ended', async () => {
  const { hooks, run, scope } = setUp();
  hooks.on('resign', 'a', () => {});
  for (const number of [1, 2, 3]) await run('resign', { term: newTerm(number) });
  expect([scope.signal, scope.overrun].flatMap((signal) => getEventListeners(signal, 'abort'))).toEqual([]);
});

it('keeps the value of a checkpoint that comes once, whatever its context holds', async () => {
  const { hooks, run } = setUp();
  const value = hooks.provide('boot', 'word', ({ term }) => term);
  await run('boot', { term: 'autumn' });
  expect(value.get()).toBe('autumn');
});
