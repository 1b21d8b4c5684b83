import { runInNewContext } from 'node:vm';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { createRig, follow } from '../test/rig.js';
import { AWKWARD } from '../test/thrown.js';
import { createGroup, createService, StartError, whenAborted } from './index.js';
import { applyPolicy, causesOf, describeError, isAbortOf, resolveTelemetry, toError } from './internal.js';

/** Reads an error as carelessly as a logger may. */
function nosyLogger(lines) {
  const write = ({ err }, message) => {
    for (let error = err, depth = 0; error && depth < 5; error = error.cause, depth++) error.message.trim();
    lines.push(message);
  };
  const log = { debug() {}, info() {}, warn: write, error: write, child: () => log };
  return log;
}

describe.each(AWKWARD)('throwing %s', (_, make) => {
  const raise = () => {
    throw make();
  };

  it('gives an error and a line of text', () => {
    const error = toError(make());
    expect([error instanceof Error, typeof error.name, typeof error.message]).toEqual([true, 'string', 'string']);
    expect(describeError(make())).toMatch(/^.{1,1024}$/);
    expect(isAbortOf(AbortSignal.abort(), make())).toBe(false);
  });

  it('has a runnable logged and retried', async () => {
    const { telemetry, scope, clock, stateOf } = createRig();
    const lines = [];
    const group = createGroup({ onFailure: 'retry', telemetry: { ...telemetry, log: nosyLogger(lines) } });
    const run = vi.fn(({ ready, signal }) => (ready(), whenAborted(signal)));
    let attempts = 0;
    group.add({ name: 'task', run: (context) => (attempts++ === 0 ? raise() : run(context)) });
    follow(group.start(scope, {}));
    await clock.advance(1_000);
    expect([stateOf('task'), lines]).toEqual(['running', ['task is retrying']]);
    await group.stop();
  });

  it('fails a start, a stop or a policy in the ordinary way', async () => {
    const starting = createService({ name: 'app', start: raise, async stop() {} }).start();
    expect(await starting.catch((error) => error instanceof StartError)).toBe(true);
    const stopping = createService({ name: 'app', async start() {}, stop: raise }).stop();
    expect(await stopping.catch(({ name }) => name)).toBe('StopError');
    expect(applyPolicy(raise, { component: 'task', error: toError(make()), attempt: 1 }).action).toBe('fail');
  });
});

it('returns an ordinary error as it is, and keeps any other among the causes', () => {
  for (const error of [new TypeError('bad'), Object.freeze(new Error('frozen')), AbortSignal.abort().reason]) {
    expect(toError(error)).toBe(error);
  }
  class Terminal extends Error {}
  const odd = Object.assign(new Terminal(), { message: null });
  expect(causesOf(toError(odd)).some((cause) => cause instanceof Terminal)).toBe(true);
});

it.each([
  [new TypeError('fetch failed', { cause: new Error('connect ECONNREFUSED') }), 'fetch failed: connect ECONNREFUSED'],
  [new Error('cannot list: refused', { cause: new Error('refused') }), 'cannot list: refused'],
  [new Error('outer', { cause: new AggregateError([new Error('v6'), new Error('v4')]) }), 'outer: v6; v4'],
  [new AggregateError([new Error('a', { cause: new Error('b') }), 'c', 'c'], 'two'), 'two: a: b; c'],
  [new AggregateError([new Error('port 10'), new Error('port 1')]), 'port 10; port 1'],
  [new AggregateError([...'0123456789']), '0; 1; 2; 3; 4; 5; 6; 7; and 2 more'],
  [new Error('outer', { cause: 'text' }), 'outer: text'],
  [new Error('outer', { cause: { token: 'hunter2' } }), 'outer'],
  [new Error('two\r\n  lines'), 'two lines'],
  [new RangeError(), 'RangeError'],
  [runInNewContext('new Error("another realm")'), 'another realm'],
  [new Error('x'.repeat(5_000), { cause: new Error('why') }), `${'x'.repeat(1_018)}…: why`],
])('describes error %# in one line', (error, line) => {
  expect(describeError(error)).toBe(line);
});

it('refuses an async policy, and leaves no rejection unhandled', () => {
  const policy = () => Promise.reject(new Error('late'));
  expect(applyPolicy(policy, { component: 'task', error: new Error('boom'), attempt: 1 })).toMatchObject({
    action: 'fail',
    error: { message: 'boom (and onFailure failed too: it returned a promise: it must not be async)' },
  });
});

it('warns once of a logger that always throws', () => {
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const broken = {
    info() {
      throw new Error('closed');
    },
    child: () => broken,
  };
  const { log } = resolveTelemetry({ log: broken });
  log.info('one');
  log.child({}).info('two');
  expect(warn.mock.calls).toEqual([['the logger threw, so lines are lost: closed', 'KeelsonWarning']]);
});
