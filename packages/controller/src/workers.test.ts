import { ConfigMap, ConflictError } from '@keelson/client';
import { createManualClock, whenAborted } from '@keelson/lifecycle';
import { defer, resolveTelemetry } from '@keelson/lifecycle/internal';
import { expect, it } from 'vitest';
import { createRecorder } from '../test/recorder.js';
import { Failures } from './failures.js';
import { History } from './history.js';
import { Slots } from './slots.js';
import { HotLoops } from './hot-loops.js';
import { createControllerMetrics } from './metrics.js';
import { requeueAfter, RetryAfterError, TerminalError } from './result.js';
import { Workers } from './workers.js';

function setUp(work, { concurrency = 1, timeoutMs = 1e9 } = {}) {
  const recorded = createRecorder();
  const clock = createManualClock();
  const overrun = new AbortController();
  const calls = [];
  const readings = { concurrency, depth: () => 0, runningMs: () => workers.runningMs() };
  const warnings = [];
  const states = [];
  const workers = new Workers({
    failures: new Failures({ resource: ConfigMap, clock, warnOwner: (...warning) => warnings.push(warning) }),
    hotLoops: new HotLoops(
      clock,
      () => false,
      () => {},
    ),
    tracer: resolveTelemetry().tracer,
    admit: () => 'run',
    throttledMs: () => 0,
    degraded: (error) => states.push(error?.message ?? 'running'),
    slots: new Slots(concurrency),
    history: new History(),
    ...{ timeoutMs, clock, overrun: overrun.signal, log: recorded.telemetry.log },
    metrics: createControllerMetrics(recorded.telemetry.metrics, 'widgets', readings),
    async work(key, pass) {
      const signal = pass.cutOff;
      pass.step = 'reconcile';
      calls.push({ key, at: clock.now(), signal });
      return work(key, signal);
    },
  });
  /** The dispatcher yields to the event loop when the machine is slow, so time moves only once it has had its turns. */
  async function advance(...steps) {
    for (const ms of [0, ...steps]) {
      await clock.advance(ms);
      for (let turn = 0; turn < 10; turn++) await clock.advance(0);
    }
  }
  const keys = () => calls.map(({ key }) => key);
  return { ...recorded, workers, clock, advance, overrun, calls, warnings, states, keys };
}

const fail = (error = new Error('no')) => Promise.reject(error);
const doubling = (length) => Array.from({ length }, (_, index) => Math.min(5 * 2 ** index, 1_000_000));

it('runs as many keys at once as it may, and never one twice', async () => {
  const gate = defer();
  const { workers, advance, keys } = setUp(() => gate.promise, { concurrency: 2 });
  workers.add('a');
  await advance();
  for (const key of ['a', 'b', 'c']) workers.add(key);
  await advance();
  expect(keys()).toEqual(['a', 'b']);
  gate.resolve();
  await advance();
  expect(keys()).toEqual(['a', 'b', 'c', 'a']);
});

it('drains a pass that sets off the drain in its first line, and cuts it off at an overrun', async () => {
  const gate = defer();
  let drained = false;
  const { workers, advance, calls, overrun } = setUp(() => {
    void workers.drain().then(() => (drained = true));
    return gate.promise;
  });
  workers.add('a');
  await advance();
  overrun.abort('why');
  expect([drained, calls[0].signal.reason]).toEqual([false, 'why']);
  gate.resolve();
  await advance();
  expect(drained).toBe(true);
});

it('backs off from 5 ms, doubling to 1,000 s, and logs a repeated failure ever less often', async () => {
  const { workers, advance, calls, errors, metric } = setUp(() => fail());
  workers.add('a');
  await advance(...doubling(20).flatMap((ms) => [ms - 1, 1]));
  expect(calls.slice(1).map(({ at }, index) => at - calls[index].at)).toEqual(doubling(20));
  expect(errors().map(({ attempts }) => attempts)).toEqual([1, 8, 16]);
  expect(workers.details().failing).toEqual([{ key: 'a', attempts: 21, message: 'no' }]);
  expect([metric('controller_runtime_reconcile_errors_total'), metric('workqueue_retries_total')]).toEqual([21, 21]);
});

it('forgets the failures after a success', async () => {
  const { workers, advance, calls } = setUp(() => (calls.length === 4 ? undefined : fail()));
  workers.add('a');
  await advance(5, 10, 20);
  expect(workers.details().failing).toEqual([]);
  workers.add('a');
  await advance(5);
  expect(calls.map(({ at }) => at)).toEqual([0, 5, 15, 35, 35, 40]);
});

it('lets the latest pass decide when the next is due', async () => {
  const results = [requeueAfter(100), requeueAfter(500), requeueAfter(100), undefined];
  const { workers, advance, calls, clock } = setUp(() => results.shift());
  workers.add('a');
  await advance(10);
  workers.add('a');
  await advance(90, 410);
  workers.add('a');
  await advance();
  expect(calls.map(({ at }) => at)).toEqual([0, 10, 510, 510]);
  expect(clock.timers).toBe(0);
});

it.each([
  ['thrown', new TerminalError('bad spec'), 'bad spec'],
  ['the cause', new Error('bad spec', { cause: new TerminalError('why') }), 'bad spec: why'],
])('does not retry when a terminal error is %s, but still lists it', async (_, error, message) => {
  const { workers, advance, clock, metric } = setUp(() => fail(error));
  workers.add('a');
  await advance();
  expect([clock.timers, metric('controller_runtime_terminal_reconcile_errors_total')]).toEqual([0, 1]);
  expect(workers.details().failing).toEqual([{ key: 'a', attempts: 1, message }]);
});

it('retries a stale version quietly five times, and then calls it a failure', async () => {
  const stale = Object.assign(Object.create(ConflictError.prototype), { message: 'modified' });
  const { workers, advance, errors, metric } = setUp(() => fail(stale));
  workers.add('a');
  await advance(...doubling(4));
  expect([errors(), workers.details().failing]).toEqual([[], []]);
  expect(metric('controller_runtime_reconcile_total:requeue')).toBe(5);
  await advance(80);
  expect(errors()).toMatchObject([{ attempts: 6 }]);
});

it('aborts a pass at its timeout and frees its slot, but not its key', async () => {
  const hung = defer();
  const { workers, advance, calls, keys, metric } = setUp((key) => (key === 'a' ? hung.promise : undefined), {
    timeoutMs: 1_000,
  });
  for (const key of ['a', 'b']) workers.add(key);
  await advance(999);
  expect([keys(), calls[0].signal.aborted]).toEqual([['a'], false]);
  workers.add('a');
  await advance(1, 5_000);
  expect([keys(), calls[0].signal.reason.name]).toEqual([['a', 'b'], 'TimeoutError']);
  expect(workers.details()).toMatchObject({
    active: [{ key: 'a', runningMs: 6_000, overdue: true }],
    failing: [{ key: 'a', attempts: 1, message: 'the reconcile of a timed out after 1000 ms' }],
  });
  expect(metric('controller_runtime_reconcile_timeouts_total')).toBe(1);
  expect(metric('workqueue_longest_running_processor_seconds')).toBe(6);
  hung.resolve();
  await advance();
  expect(keys()).toEqual(['a', 'b', 'a']);
});

it('retries a pass that returned only because it timed out, and gains no slot by it', async () => {
  const { workers, advance, calls } = setUp((_, signal) => whenAborted(signal), { timeoutMs: 100 });
  workers.add('a');
  await advance(100, 5);
  workers.add('b');
  await advance();
  expect(calls).toMatchObject([{ at: 0 }, { key: 'a', at: 105 }]);
});

it('retries a pass that timed out, even if it then throws a terminal error', async () => {
  const work = (_, signal) => whenAborted(signal).then(() => fail(new TerminalError('cut short')));
  const { workers, advance, calls } = setUp(work, { timeoutMs: 100 });
  workers.add('a');
  await advance(100, 5);
  expect(calls).toMatchObject([{ at: 0 }, { at: 105 }]);
});

it('is degraded from a timeout until a pass of that key ends in time', async () => {
  const hung = defer();
  const { workers, advance, calls, states } = setUp(() => (calls.length === 1 ? hung.promise : undefined), {
    timeoutMs: 100,
  });
  workers.add('a');
  await advance(100);
  workers.add('b');
  hung.resolve();
  await advance();
  expect(states).toEqual(['the reconcile of a timed out after 100 ms']);
  await advance(5);
  expect(states.at(-1)).toBe('running');
});

it('does not let passes that changes cause use up the back-off', async () => {
  const { workers, advance, calls } = setUp(() => fail());
  for (let change = 0; change < 20; change++) {
    workers.add('a');
    await advance(1);
  }
  await advance(4);
  expect(calls.slice(-2).map(({ at }) => at)).toEqual([19, 24]);
});

it('retries all keys together ten times a second, after a burst of 100', async () => {
  const { workers, advance, calls } = setUp(() => fail(), { concurrency: 2_000 });
  for (let index = 0; index < 2_000; index++) workers.add(`k${index}`);
  await advance(5, ...Array(50).fill(100));
  expect(calls.length).toBe(2_000 + 100 + 50);
});

it('recovers from an outage at full speed', async () => {
  let down = true;
  const { workers, advance, calls } = setUp(() => (down ? fail() : undefined), { concurrency: 2_000 });
  for (let index = 0; index < 2_000; index++) workers.add(`k${index}`);
  await advance();
  down = false;
  await advance(5);
  await expect.poll(() => advance().then(() => calls.length)).toBe(4_000);
  expect(calls.at(-1).at).toBe(5);
});

it("warns an object's owner at the third failure, and then every five minutes at most", async () => {
  const { workers, advance, warnings } = setUp(() => fail(new Error('the password is sesame')));
  workers.add('a');
  await advance(5);
  expect(warnings).toEqual([]);
  await advance(...doubling(15).slice(1));
  expect(warnings).toEqual([['a', 'ReconcileFailed', "reconcile failed: the operator's log has the cause"]]);
  await advance(doubling(16).at(-1));
  expect(warnings).toHaveLength(2);
});

it('shows the causes of a failure', async () => {
  const cause = new AggregateError([
    new Error('connect ECONNREFUSED ::1'),
    new Error('connect ECONNREFUSED 127.0.0.1'),
  ]);
  const { workers, advance } = setUp(() => fail(new TypeError('fetch failed', { cause })));
  workers.add('a');
  await advance();
  expect(workers.details().failing[0].message).toMatch(/^fetch failed.*::1.*127\.0\.0\.1/);
});

it('drains: finishes what runs, starts nothing, and leaves no timer', async () => {
  const gate = defer();
  const { workers, advance, calls, keys, clock } = setUp((key) => (key === 'failing' ? fail() : gate.promise));
  for (const key of ['failing', 'running', 'waiting']) workers.add(key);
  await advance();
  let drained = false;
  void workers.drain().then(() => (drained = true));
  workers.add('late');
  await advance(100);
  expect([drained, calls[1].signal.aborted]).toEqual([false, false]);
  gate.resolve(requeueAfter(10));
  await advance();
  expect([drained, keys(), clock.timers]).toEqual([true, ['failing', 'running'], 0]);
});

it('aborts passes on an overrun, which is no failure of theirs', async () => {
  const { workers, advance, overrun, errors, clock } = setUp((_, signal) => whenAborted(signal).then(() => fail()));
  workers.add('a');
  await advance();
  overrun.abort();
  await workers.drain();
  expect([errors(), clock.timers]).toEqual([[], 0]);
});

it('bounds the log and the status when every key fails', async () => {
  const { workers, errors, calls } = setUp(() => fail(new TerminalError('no')), { concurrency: 50 });
  for (let index = 0; index < 500; index++) workers.add(`k${index}`);
  await expect.poll(() => calls.length).toBe(500);
  expect([errors().length, workers.details().failing.length]).toEqual([10, 20]);
});

it('refuses a delay that is no number', () => {
  expect(() => requeueAfter(NaN)).toThrow('requeueAfter needs a number of milliseconds, got NaN');
});

it('lets no timer go before an edit, whichever turn it is', async () => {
  const gates = [];
  const { workers, advance, keys } = setUp(async () => {
    await gates[gates.push(defer()) - 1].promise;
    return requeueAfter(1);
  });
  for (let index = 0; index < 1_000; index++) workers.add(`poll-${index}`, 'timer', 'background');
  const finishOne = () =>
    advance()
      .then(() => gates.at(-1).resolve())
      .then(() => advance(1));
  for (let round = 0; round < 7; round++) {
    await finishOne();
    workers.add(`edit-${round}`);
    await finishOne();
    expect(keys().at(-1)).toBe(`edit-${round}`);
  }
});

it('retries no sooner than a RetryAfterError says, also as a cause', async () => {
  const cause = new RetryAfterError('slow down', { afterMs: 6_000 });
  const { workers, advance, calls } = setUp(() => fail(new Error('no', { cause })));
  workers.add('a');
  await advance(5_999, 1);
  expect(calls.map(({ at }) => at)).toEqual([0, 6_000]);
  expect(() => new RetryAfterError('no', { afterMs: NaN })).toThrow('afterMs');
});
