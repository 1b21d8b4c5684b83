import { describe, expect, it, vi } from 'vitest';
import { broken, createRig, follow, never, wellBehaved } from '../test/rig.js';
import { ComponentError, createGroup, createService, StartError, StopError, whenAborted } from './index.js';
import { defer } from './internal.js';

/** A service of two groups, which stop one after the other. */
function setUp(options = {}) {
  const rig = createRig();
  const { telemetry } = rig;
  const [front, back] = [createGroup({ telemetry }), createGroup({ telemetry })];
  const closed = vi.fn();
  const service = createService({
    name: 'shop',
    telemetry,
    start: (scope) => back.start(scope, {}).then(() => front.start(scope, {})),
    async stop(scope) {
      await scope.finish('front', front.stop());
      await scope.finish('back', back.stop());
      closed();
    },
    ...options,
  });
  return { ...rig, front, back, closed, service, done: follow(service.done) };
}

const stubborn = (name, details?) => ({ name, details, run: ({ ready }) => (ready(), never()) });

describe('a life', () => {
  it('starts once and stops once, however often it is asked', async () => {
    const { service, front, back, closed, history, clock } = setUp();
    const events = [];
    front.add(wellBehaved('api', events));
    back.add(wellBehaved('database', events));
    await Promise.all([service.start(), service.start()]);
    await Promise.all([service.stop(), service.stop(), service[Symbol.asyncDispose](), service.done]);
    expect(events).toEqual(['start database', 'start api', 'stop api', 'stop database']);
    expect(history.service).toEqual(['starting', 'running', 'stopping', 'stopped']);
    expect([closed.mock.calls.length, clock.timers]).toEqual([1, 0]);
    await expect(service.start()).rejects.toThrow('cannot start again');
  });

  it('rejects start() with an AbortError when stopped first, while done and run() resolve', async () => {
    const { service, back, clock, closed } = setUp();
    back.add({ name: 'mute', run: ({ signal }) => whenAborted(signal) });
    const [running, started] = [service.run(), follow(service.start())];
    await clock.advance(0);
    await Promise.all([service.stop(), service.done, running]);
    expect(started.error.name).toBe('AbortError');
    expect(closed).toHaveBeenCalledOnce();
  });

  it('runs the stop sequence even if it never started', async () => {
    const start = vi.fn();
    const { service, closed, history } = setUp({ start });
    await Promise.all([service.stop(), service.stop()]);
    await expect(service.start()).rejects.toMatchObject({ name: 'AbortError' });
    expect([start.mock.calls.length, closed.mock.calls.length]).toEqual([0, 1]);
    expect(history.service).toEqual(['stopping', 'stopped']);
  });

  it('leaves no timer when a listener answers the stop with another', async () => {
    const { clock } = createRig();
    const status = { service: ({ state }) => state === 'stopping' && !calls++ && void service.stop() };
    const { service } = setUp({ telemetry: { clock, status } });
    let calls = 0;
    await service.start();
    await service.stop();
    expect(clock.timers).toBe(0);
  });

  it('listens for signals only inside run()', async () => {
    const { service } = setUp();
    const listeners = () => process.listenerCount('SIGTERM') + process.listenerCount('SIGINT');
    const before = listeners();
    await service.start();
    expect(listeners()).toBe(before);
    const running = service.run();
    expect(listeners()).toBe(before + 2);
    await Promise.all([service.stop(), running]);
    expect(listeners()).toBe(before);
  });
});

describe('a failed start', () => {
  it('names every failure, fatal ones first, once nothing runs', async () => {
    const { service, back, front, closed, stateOf } = setUp();
    const cause = new Error('no socket');
    back.add(broken('optional'), { onFailure: 'continue' });
    back.add(wellBehaved('database'));
    front.add(broken('api', cause));
    const error = await service.start().catch((thrown) => thrown);
    expect(error).toBeInstanceOf(StartError);
    expect(error.message).toBe('shop could not start: api: no socket; optional: optional broke');
    expect(error.cause).toBe(cause);
    expect([stateOf('database'), stateOf('service'), closed.mock.calls.length]).toEqual(['stopped', 'failed', 1]);
    await expect(service.done).rejects.toBe(error);
    await service.stop();
  });

  it('blames the service when its own sequence throws', async () => {
    const { service } = setUp({ start: () => Promise.reject(new Error('no port')) });
    await expect(service.start()).rejects.toMatchObject({ failures: [{ component: 'shop' }] });
  });

  it.each([
    ['nothing', () => {}, undefined],
    ["'fail'", async () => 'fail', ['a', 'b']],
    ['a throw', () => JSON.parse('{'), ['onStartFailures', 'a', 'b']],
  ])('shows onStartFailures all failures together, and obeys %s', async (_, answer, blamed) => {
    const onStartFailures = vi.fn(answer);
    const { service, back, front } = setUp({ onStartFailures });
    back.add(broken('a'), { onFailure: 'continue' });
    front.add(broken('b'), { onFailure: 'retry' });
    const error = await service.start().catch((thrown) => thrown);
    expect(onStartFailures.mock.calls).toMatchObject([[[{ component: 'a' }, { component: 'b' }]]]);
    expect(error?.failures.map(({ component }) => component)).toEqual(blamed);
    await service.stop();
  });
});

it('stops on a fatal failure after the start, and rejects done with it', async () => {
  const { service, front, back, stateOf } = setUp();
  const crash = defer();
  back.add(wellBehaved('database'));
  front.add({ name: 'api', run: ({ ready }) => (ready(), crash.promise) });
  await service.start();
  const cause = new Error('crashed');
  crash.reject(cause);
  const error = await service.done.catch((thrown) => thrown);
  expect(error).toBeInstanceOf(ComponentError);
  expect([error.component, error.cause, stateOf('database')]).toEqual(['api', cause, 'stopped']);
});

describe('an unclean stop', () => {
  it('ends within the grace period, names all that overran, and still runs the later steps', async () => {
    const { service, front, back, clock, closed, done } = setUp({ shutdownGraceMs: 10_000 });
    front.add(stubborn('api', () => ({ active: [{ key: 'order/1' }] })));
    back.add(stubborn('database'));
    await service.start();
    const stopped = follow(service.stop());
    await clock.advance(8_999);
    expect(stopped.state).toBe('pending');
    await clock.advance(1_001);
    expect(stopped.error).toBeInstanceOf(StopError);
    expect(stopped.error.unsettled).toEqual(['api (working on order/1)', 'database']);
    expect(done.error).toBe(stopped.error);
    expect([closed.mock.calls.length, clock.timers]).toEqual([1, 0]);
  });

  it('names work that ended only because it was cut off', async () => {
    const { service, front, clock } = setUp();
    front.add({ name: 'api', run: ({ ready, overrun }) => (ready(), whenAborted(overrun)) });
    await service.start();
    const stopped = follow(service.stop());
    await clock.advance(24_000);
    expect(stopped.error.unsettled).toEqual(['api']);
  });

  it('names a step that fails or hangs', async () => {
    const { service, clock } = setUp({
      async stop(scope) {
        await scope.finish('flush', Promise.reject(new Error('disk full')));
        await scope.finish('socket', never());
      },
    });
    await service.start();
    const stopped = follow(service.stop());
    await clock.advance(25_000);
    expect(stopped.error).toMatchObject({ unsettled: ['socket'], failures: [{ component: 'flush' }] });
  });

  it('is bounded even when the sequence waits outside finish()', async () => {
    const { service, clock } = setUp({ stop: never });
    await service.start();
    const stopped = follow(service.stop());
    await clock.advance(25_000);
    expect(stopped.error?.unsettled).toEqual(['shop']);
  });
});
