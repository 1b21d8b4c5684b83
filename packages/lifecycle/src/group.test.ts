import { describe, expect, it, vi } from 'vitest';
import { broken, createRig, follow, never, wellBehaved } from '../test/rig.js';
import { createGroup, pause, whenAborted } from './index.js';

function setUp(options = {}) {
  const rig = createRig();
  const group = createGroup({ ...options, telemetry: rig.telemetry });
  return { ...rig, group, start: (context = {}) => follow(group.start(rig.scope, context)) };
}

describe('starting', () => {
  it('waits until each runnable says that it is ready, and logs who holds it up', async () => {
    const { group, start, clock, stateOf, lines } = setUp();
    group.add(wellBehaved('quick'));
    group.add({
      name: 'slow',
      async run({ signal, ready }) {
        await pause(6_000, signal, clock);
        ready();
        await whenAborted(signal);
      },
    });
    const started = start();
    await clock.advance(5_999);
    expect([started.state, stateOf('quick'), stateOf('slow')]).toEqual(['pending', 'running', 'starting']);
    expect(lines).toEqual(['info: still waiting for slow']);
    await clock.advance(1);
    expect([started.state, clock.timers]).toEqual(['resolved', 0]);
  });

  it('starts a runnable after what it needs, and stops it before', async () => {
    const { group, start, clock } = setUp();
    const events = [];
    const database = group.add(wellBehaved('database', events));
    const run = async (context) => {
      await wellBehaved('api', events).run(context);
      await pause(100, new AbortController().signal, clock);
      events.push('api has drained');
    };
    group.add({ name: 'api', run }, { needs: [database] });
    start();
    await clock.advance(0);
    const stopped = follow(group.stop());
    await clock.advance(100);
    expect(events).toEqual(['start database', 'start api', 'stop api', 'api has drained', 'stop database']);
    expect(stopped.state).toBe('resolved');
  });

  it('starts a late runnable at once, and starts all anew with the next context', async () => {
    const { group, start, clock, history } = setUp();
    const terms = [];
    start({ term: 1 });
    group.add({ name: 'late', run: (context) => (terms.push(context.term), wellBehaved('late').run(context)) });
    await clock.advance(0);
    await group.stop();
    group.standBy();
    start({ term: 2 });
    await clock.advance(0);
    expect(terms).toEqual([1, 2]);
    expect(history.late).toEqual(['starting', 'running', 'stopping', 'stopped', 'standby', 'starting', 'running']);
  });

  it('gives up when the scope aborts', async () => {
    const { group, start, clock, stopping } = setUp();
    group.add({ name: 'mute', run: ({ signal }) => whenAborted(signal) });
    const started = start();
    stopping.abort('enough');
    await clock.advance(0);
    expect([started.error, clock.timers]).toEqual(['enough', 0]);
  });

  it('survives details that throw', async () => {
    const { group, start, clock, lines } = setUp();
    group.add({ name: 'odd', run: never, details: () => JSON.parse('{') });
    start();
    await clock.advance(5_000);
    expect(lines).toEqual(['info: still waiting for odd']);
  });

  it('refuses a duplicate name, a wrong option and a second start', async () => {
    const { group, scope } = setUp();
    group.add(wellBehaved('a'));
    expect(() => group.add(wellBehaved('a'))).toThrow('"a" has already been added');
    expect(() => group.add({ name: 'b' })).toThrow('run must be a function');
    expect(() => group.add(wellBehaved('b'), { onFailure: 'ignore' })).toThrow(/"b": onFailure must be .*'ignore'/);
    expect(() => group.add({ ...wellBehaved('b'), needs: ['a'] })).toThrow(/"b": needs must be/);
    await group.start(scope, {});
    await expect(group.start(scope, {})).rejects.toThrow('still running');
  });
});

describe('failing', () => {
  it('counts an early return as a failure, unless it is once', async () => {
    const { group, start, clock, verdicts, stateOf } = setUp({ onFailure: 'continue' });
    group.add({ name: 'quitter', run: ({ ready }) => ready() });
    group.add({ name: 'task', run() {}, once: true });
    group.add({ name: 'chore', run() {} }, { once: true });
    const started = start();
    await clock.advance(0);
    expect(verdicts).toMatchObject([
      { component: 'quitter', error: { message: 'it returned before it was told to stop' } },
    ]);
    expect(['quitter', 'task', 'chore'].map(stateOf)).toEqual(['failed', 'stopped', 'stopped']);
    expect(started.state).toBe('resolved');
  });

  it('gathers the fatal failures of one start, without waiting long for the rest', async () => {
    const { group, start, clock, verdicts, scope } = setUp();
    group.add(broken('first'));
    group.add({ name: 'second', run: () => pause(500, scope.signal, clock) });
    group.add({ name: 'mute', run: never });
    const started = start();
    await clock.advance(1_000);
    expect(verdicts.map(({ component }) => component)).toEqual(['first', 'second']);
    expect(started.state).toBe('rejected');
  });

  it('retries with bounded back-off, holds nothing up, and does not flood the log', async () => {
    const { group, start, clock, lines, stateOf } = setUp({ onFailure: 'retry' });
    const attempts = [];
    let mended = false;
    const run = (context) => (attempts.push(clock.now()), (mended ? wellBehaved : broken)('flaky').run(context));
    group.add({ name: 'flaky', run });
    const started = start();
    await clock.advance(0);
    expect([started.state, stateOf('flaky')]).toEqual(['resolved', 'retrying']);
    await clock.advance(300_000);
    const gaps = attempts.slice(1).map((at, index) => at - attempts[index]);
    expect(gaps[0]).toBeLessThanOrEqual(100);
    expect(gaps.slice(6).every((gap) => gap >= 3_000 && gap <= 4_000)).toBe(true);
    expect(lines).toHaveLength(4);
    mended = true;
    await clock.advance(4_000);
    expect([stateOf('flaky'), lines.at(-1)]).toEqual(['running', 'info: flaky has recovered']);
  });

  it('asks a function on each attempt, and counts anew after a minute of health', async () => {
    const onFailure = vi.fn(({ attempt }) => (attempt < 3 ? 'retry' : 'continue'));
    const { group, start, clock, stateOf } = setUp({ onFailure });
    const lifetimes = [0, 60_000, 0, 0];
    group.add({ name: 'a', run: ({ signal, ready }) => (ready(), pause(lifetimes.shift(), signal, clock)) });
    start();
    await clock.advance(70_000);
    expect(onFailure.mock.calls.map(([{ attempt }]) => attempt)).toEqual([1, 1, 2, 3]);
    expect([stateOf('a'), clock.timers]).toEqual(['failed', 0]);
  });

  it('counts the attempts of a runnable whose prerequisite has failed for good', async () => {
    const { group, start, clock, stateOf, verdicts } = setUp();
    const database = group.add(broken('database'), { onFailure: 'continue' });
    group.add(wellBehaved('api'), { needs: [database], onFailure: ({ attempt }) => (attempt < 3 ? 'retry' : 'fail') });
    start();
    await clock.advance(10_000);
    expect(stateOf('api')).toBe('failed');
    expect(verdicts.at(-1).error.message).toBe('database has failed: database broke');
  });

  it.each([() => 'maybe', () => JSON.parse('{')])('treats a broken policy as fatal: %s', async (onFailure) => {
    const { group, start, clock, verdicts } = setUp({ onFailure });
    const error = new Error('the cause');
    group.add(broken('a', error));
    start();
    await clock.advance(0);
    expect(verdicts).toMatchObject([{ action: 'fail', error: { cause: error } }]);
    expect(verdicts[0].error.message).toContain('onFailure failed too');
  });

  it('stays failed through a stop that its own failure begins, and through the next start', async () => {
    const { group, scope, clock, history } = setUp({ onFailure: 'continue' });
    group.add(broken('a'));
    await group.start({ ...scope, report: () => void group.stop() }, {});
    await clock.advance(0);
    await group.start(scope, {});
    expect(history.a).toEqual(['starting', 'failed']);
  });
});

describe('stopping', () => {
  it('takes an abort as a clean end, and any other throw as a failure', async () => {
    const { group, scope, verdicts } = setUp();
    const throwing = (name, thrown) => ({
      name,
      run: (context) =>
        wellBehaved(name)
          .run(context)
          .then(() => Promise.reject(thrown(context.signal))),
    });
    group.add(throwing('aborted', ({ reason }) => new Error('wrapped', { cause: reason })));
    group.add(throwing('lossy', () => 'could not flush'));
    await group.start(scope, {});
    await group.stop();
    expect(verdicts).toMatchObject([{ component: 'lossy', error: { message: 'could not flush' } }]);
  });

  it('ends a back-off at once', async () => {
    const { group, scope, clock, stateOf } = setUp({ onFailure: 'retry' });
    group.add(broken('a'));
    await group.start(scope, {});
    await group.stop();
    expect([stateOf('a'), clock.timers]).toEqual(['stopped', 0]);
  });

  it('aborts both signals when the scope overruns', async () => {
    const { group, scope, overrun } = setUp();
    let seen;
    group.add({ name: 'a', run: (context) => wellBehaved('a').run((seen = context)) });
    await group.start(scope, {});
    overrun.abort();
    expect([seen.signal.aborted, seen.overrun.aborted]).toEqual([true, true]);
  });
});

describe('a runnable that says it is degraded', () => {
  async function launch() {
    const rig = setUp();
    let context;
    rig.group.add({ name: 'task', run: (given) => whenAborted((context = given).signal) });
    rig.start();
    await rig.clock.advance(0);
    return { ...rig, context };
  }

  it('is shown so until it has recovered, and is no failure', async () => {
    const { context, history, lines, verdicts } = await launch();
    context.ready();
    context.degraded(new Error('every pass hangs'));
    context.degraded();
    expect(history.task).toEqual(['starting', 'running', 'degraded', 'running']);
    expect([lines, verdicts]).toEqual([['warn: task is degraded', 'info: task has recovered'], []]);
  });

  it('is not heard before it is ready, while it stops, or afterwards', async () => {
    const { context, history, group } = await launch();
    const tell = () => [new Error('boom'), undefined].forEach((error) => context.degraded(error));
    tell();
    expect(history.task).toEqual(['starting']);
    context.ready();
    const stopped = group.stop();
    tell();
    await stopped;
    tell();
    expect(history.task).toEqual(['starting', 'running', 'stopping', 'stopped']);
  });
});
