import { createGroup, createManualClock, createService, whenAborted } from '@keelson/lifecycle';
import { describe, expect, it } from 'vitest';
import { declare, failure, stateOf } from '../test/reports.js';
import { serve } from '../test/serve.js';
import { createStatus } from './index.js';

async function running(options) {
  const status = createStatus({ name: 'app', ...options });
  status.reporter.service({ state: 'running' });
  const { get, server } = await serve({ status });
  const codes = (...paths) => Promise.all(paths.map(async (path) => (await get(path)).code));
  return { status, get, codes, server };
}

describe('states', () => {
  it.each([
    // state, /readyz/<name>, and when critical: /readyz, /healthz
    ['pending', 500, 200, 200],
    ['starting', 500, 200, 200],
    ['standby', 200, 200, 200],
    ['running', 200, 200, 200],
    ['degraded', 200, 200, 200],
    ['retrying', 500, 500, 200],
    ['failed', 500, 500, 500],
    ['stopping', 500, 200, 200],
    ['stopped', 200, 200, 200],
  ])('answers for a component that is %s', async (state, own, ready, healthy) => {
    const { status, codes } = await running();
    declare(status, 'ordinary', state);
    expect(await codes('/readyz/ordinary', '/readyz', '/healthz', '/healthz/ordinary')).toEqual([own, 200, 200, 200]);
    declare(status, 'vital', state, { critical: true });
    expect(await codes('/readyz/vital', '/readyz', '/healthz', '/healthz/vital')).toEqual([
      own,
      ready,
      healthy,
      healthy,
    ]);
  });

  it.each(['pending', 'starting', 'stopping', 'stopped', 'failed'])(
    'is healthy but not ready while %s',
    async (state) => {
      const { status, codes } = await running();
      declare(status, 'task', 'stopped');
      status.reporter.service(stateOf(state));
      expect(await codes('/readyz', '/readyz/task', '/healthz')).toEqual([500, 500, 200]);
    },
  );

  it.each([true, false])('is ready with leader: %s', async (leader) => {
    const { status, codes } = await running();
    status.reporter.leadership({ identity: 'me', leader });
    expect(await codes('/readyz')).toEqual([200]);
  });

  it('is unhealthy until every wedge is undone', async () => {
    const { status, get, codes } = await running();
    const [first, second] = ['one', 'two'].map((message) => status.reporter.wedged('term', new Error(message)));
    first();
    expect(await get('/healthz')).toMatchObject({ code: 500, body: '[+]ping ok\n[-]term failed: wedged: two\n' });
    second();
    expect(await codes('/healthz')).toEqual([200]);
  });

  it('follows a real service, and stays healthy through its drain', async () => {
    const status = createStatus({ name: 'app' });
    const { get } = await serve({ status });
    const seen = [];
    const look = async () => seen.push([(await get('/readyz')).code, (await get('/healthz')).code]);
    const telemetry = { status: status.reporter };
    const group = createGroup({ telemetry });
    group.add({
      name: 'worker',
      async run({ signal, ready }) {
        await look();
        ready();
        await whenAborted(signal);
        await look();
      },
    });
    const service = createService({
      name: 'app',
      telemetry,
      start: (scope) => group.start(scope, {}),
      stop: () => group.stop(),
    });
    await service.start();
    await look();
    await service.stop();
    expect(seen).toEqual([
      [500, 200],
      [200, 200],
      [500, 200],
    ]);
  });
});

describe('answers', () => {
  it('says ok, or gives one sorted line per check', async () => {
    const { status, get } = await running();
    status.addCheck('readyz', 'zone', () => {});
    expect(await get('/readyz')).toMatchObject({
      code: 200,
      body: 'ok',
      headers: { 'content-type': 'text/plain; charset=utf-8' },
    });
    expect((await get('/readyz?verbose')).body).toBe('[+]lifecycle ok\n[+]zone ok\n');
    declare(status, 'db', 'retrying', { critical: true, error: failure('down\n[+]forged ok', 'Refused') });
    expect((await get('/readyz')).body).toBe(
      '[-]db failed: retrying: Refused: down\\n[+]forged ok\n[+]lifecycle ok\n[+]zone ok\n',
    );
    expect((await get('/readyz?exclude=db&exclude=zone&verbose')).body).toBe('[+]lifecycle ok\n');
  });

  it.each(['informer:pods[a/b.c]', 'webhook:/a/../b//c', '100%'])('finds %s raw and percent-encoded', async (name) => {
    const { status, codes } = await running();
    declare(status, name, 'failed');
    expect(await codes(`/readyz/${name}`, `/readyz/${encodeURIComponent(name)}`)).toEqual([500, 500]);
  });

  it('answers 404 for an unknown name', async () => {
    const { codes } = await running();
    expect(await codes('/readyz/nope', '/healthz/nope', '/readyz/%E0%A4%A', '/readyzz')).toEqual([404, 404, 404, 404]);
  });
});

describe('custom checks', () => {
  it('fail their own probe only, until undone', async () => {
    const { status, get, codes } = await running();
    const undo = status.addCheck('healthz', 'disk', () => Promise.reject(new Error('full')));
    expect(await codes('/healthz', '/readyz', '/readyz/disk')).toEqual([500, 200, 404]);
    expect((await get('/healthz/disk')).body).toBe('[-]disk failed: full\n');
    expect(status.snapshot().checks).toMatchObject([{ probe: 'healthz', name: 'disk', ok: false, message: 'full' }]);
    undo();
    expect(await codes('/healthz')).toEqual([200]);
    expect(status.snapshot().checks).toEqual([]);
  });

  it('are aborted and failed at their timeout', async () => {
    const clock = createManualClock();
    const status = createStatus({ name: 'app', telemetry: { clock } });
    let given;
    status.addCheck('readyz', 'hung', ({ signal }) => new Promise(() => (given = signal)), { timeoutMs: 50 });
    const results = status.probe('readyz', { only: 'hung' });
    await clock.advance(50);
    expect(await results).toEqual([{ name: 'hung', ok: false, message: 'no answer within 50 ms' }]);
    expect(given.aborted).toBe(true);
  });

  it('leave no timer and no verdict when the server stops under them', async () => {
    const clock = createManualClock();
    const { status, get, server } = await running({ telemetry: { clock } });
    status.addCheck('readyz', 'hung', () => new Promise(() => {}));
    const cutOff = expect(get('/readyz')).rejects.toThrow('socket hang up');
    await expect.poll(() => clock.timers).toBe(1);
    await server.stop();
    await cutOff;
    await expect.poll(() => clock.timers).toBe(0);
    expect(status.snapshot().checks).toEqual([]);
  });

  it('cannot hide a stop that begins while they run', async () => {
    const { status, codes } = await running();
    status.addCheck('readyz', 'slow', async () => status.reporter.service({ state: 'stopping' }));
    expect(await codes('/readyz')).toEqual([500]);
  });

  it('are refused when wrong or repeated', () => {
    const status = createStatus({ name: 'app' });
    status.addCheck('readyz', 'db', () => {});
    status.addCheck('healthz', 'db', () => {});
    expect(() => status.addCheck('readyz', 'db', () => {})).toThrow('a readyz check named "db"');
    expect(() => status.addCheck('livez', 'db', () => {})).toThrow("probe must be 'readyz' or 'healthz'");
    expect(() => status.addCheck('readyz', 'x', () => {}, { timeoutMs: 0 })).toThrow('timeoutMs must be');
  });
});
