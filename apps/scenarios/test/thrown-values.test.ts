import { once } from 'node:events';
import { createServer } from 'node:net';
import { createHooks, HookError } from '@keelson/hooks';
import { resolveTelemetry } from '@keelson/lifecycle/internal';
import { createLogger, createMetrics, createStatus } from '@keelson/status';
import pino from 'pino';
import { describe, expect, it } from 'vitest';
import { AWKWARD, parseError, QUOTING, QUOTING_FOR_GOOD } from '../../../packages/lifecycle/test/thrown.js';
import { declare } from '../../../packages/status/test/reports.js';
import { serve } from '../../../packages/status/test/serve.js';

const PAGE = { headers: { accept: 'text/html' } };

function capture(isTTY = false) {
  const lines = [];
  const destination = { isTTY, hasColors: () => false, write: (line) => lines.push(line) };
  return { lines, log: createLogger({ destination }) };
}

describe.each(AWKWARD)('throwing %s', (_, make) => {
  const raise = () => {
    throw make();
  };

  it.each([false, true])('is logged (to a terminal: %s)', (isTTY) => {
    const { log, lines } = capture(isTTY);
    log.error({ err: make() }, 'failed');
    log.error({ other: make() }, 'failed');
    log.child({ err: make() }).error('failed');
    expect(lines).toEqual(Array(3).fill(expect.stringContaining('failed')));
  });

  it("is logged through the author's own pino", () => {
    const lines = [];
    const { log } = resolveTelemetry({ log: pino({}, { write: (line) => lines.push(JSON.parse(line)) }) });
    log.error({ key: 'shop/cart', err: make() }, 'failed');
    expect(lines).toMatchObject([{ key: 'shop/cart', msg: 'failed' }]);
  });

  it('from a hook is a HookError of bounded length', async () => {
    const hooks = createHooks({ checkpoints: { lead: { perTerm: true } } });
    hooks.on('lead', 'odd', raise);
    const { error } = await hooks.run('lead', {});
    expect(error instanceof HookError).toBe(true);
    expect(error.message).toMatch(/^hook "odd" at lead failed: .{1,1024}$/);
  });

  it('from a component, its details, a check, a listener and a gauge breaks no answer', async () => {
    const { log, lines } = capture();
    const status = createStatus({ name: 'app', telemetry: { log } });
    const metrics = createMetrics({ status, telemetry: { log } });
    const unsubscribe = status.subscribe(raise);
    const component = status.reporter.component({ name: 'task', kind: 'runnable', critical: true, details: raise });
    unsubscribe();
    component.set({ state: 'retrying', error: make() });
    status.reporter.wedged('term', make());
    status.addCheck('readyz', 'database', raise);
    metrics.gauge({ name: 'broken', help: 'Broken.' }, raise);

    const { get } = await serve({ status, metrics });
    expect((await get('/readyz')).body).toMatch(/^\[-\]database failed: .+\n.*\n\[-\]task failed: retrying: .+\n$/);
    expect((await get('/healthz')).body).toContain('[-]term failed: wedged: ');
    const text = expect.any(String);
    expect(JSON.parse((await get('/statusz')).body).components).toMatchObject([
      { reason: text, message: text, detailsError: text },
    ]);
    expect([(await get('/statusz', PAGE)).code, (await get('/metrics')).code]).toEqual([200, 200]);
    expect(lines.map((line) => JSON.parse(line).msg)).toEqual([
      'a status listener threw',
      'cannot read the metric broken',
    ]);
  });
});

it.each([
  [() => ({ objects: 1n }), 'BigInt'],
  [() => ({ failing: 'all' }), 'failing must be an array of objects'],
  [() => ({ active: [null] }), 'active must be an array of objects'],
  [() => 'fine', 'result must be an object'],
  [() => Promise.reject(new Error('late')), 'must not be async'],
])('shows what is wrong with details %#, and the rest of the status', async (details, complaint) => {
  const status = createStatus({ name: 'app' });
  declare(status, 'task', 'running', { details });
  const { get } = await serve({ status });
  expect(JSON.parse((await get('/statusz')).body).components[0].detailsError).toContain(complaint);
  expect((await get('/statusz', PAGE)).body).toContain(complaint);
});

async function everywhere(error) {
  const [json, terminal] = [capture(), capture(true)];
  for (const { log } of [json, terminal]) log.error({ err: error }, 'failed');
  const status = createStatus({ name: 'app' });
  declare(status, 'task', 'retrying', { critical: true, error });
  const { get } = await serve({ status });
  const replies = await Promise.all([get('/readyz'), get('/statusz'), get('/statusz', PAGE)]);
  return [...json.lines, ...terminal.lines, ...replies.map(({ body }) => body)];
}

describe('causes', () => {
  it('of an AggregateError show in the log, the status and the probes', async () => {
    const inner = [new Error('zone a is down'), new TypeError('fetch failed', { cause: new Error('zone b refused') })];
    expect(await everywhere(new AggregateError(inner, 'no zone answered'))).toEqual(
      Array(5).fill(expect.stringMatching(/no zone answered.*zone a is down.*zone b refused/s)),
    );
  });

  it('of a failed fetch show there too', async () => {
    const server = createServer((socket) => socket.once('data', () => socket.resetAndDestroy()));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const error = await fetch(`http://127.0.0.1:${server.address().port}`).catch((thrown) => thrown);
    server.close();
    expect(await everywhere(error)).toEqual(Array(5).fill(expect.stringMatching(/fetch failed.*ECONNRESET/s)));
  });

  it('are logged up to a bound, with a count of the rest', () => {
    const { log, lines } = capture();
    log.error({ err: new AggregateError(Array.from({ length: 100 }, (_, index) => new Error(`#${index}`))) }, 'failed');
    expect(JSON.parse(lines[0]).err).toMatchObject({ errors: { length: 8 }, moreErrors: 92 });
  });
});

describe('what JSON.parse quotes', () => {
  const isCut = (text) => text.includes('(withheld) is not valid JSON') && !text.includes('hunter2');

  it.each([...QUOTING, ...QUOTING_FOR_GOOD])(
    'is cut from %s in the log, the status and the probes',
    async (_, make) => {
      expect((await everywhere(make())).map(isCut)).toEqual(Array(5).fill(true));
    },
  );

  it.each([...QUOTING, ['a frozen error', () => Object.freeze(parseError())]])(
    "is cut from %s in the author's own pino",
    (_, make) => {
      const lines = [];
      const { log } = resolveTelemetry({ log: pino({}, { write: (line) => lines.push(line) }) });
      log.error({ err: make() }, `failed: ${parseError().message}`);
      expect(lines.map(isCut)).toEqual([true]);
    },
  );

  it('is cut from a copy of the message in a line, a field or the details', () => {
    const { message } = parseError();
    const { log, lines } = capture();
    log.error(message);
    log.error({ why: message }, 'failed');
    log.error(parseError());
    const status = createStatus({ name: 'app' });
    declare(status, 'task', 'running', { details: () => ({ failing: [{ key: 'a', attempts: 1, message }] }) });
    expect([...lines, JSON.stringify(status.snapshot())].map(isCut)).toEqual(Array(4).fill(true));
  });
});

it('logs only the named fields of an error inside an object or an array, and changes neither', () => {
  const { log, lines } = capture();
  const reason = Object.assign(new Error('refused'), { headers: { authorization: 'hunter2' } });
  const fields = { results: [{ status: 'rejected', reason }] };
  fields.self = fields;
  log.error(fields, 'failed');
  expect(JSON.parse(lines[0]).results).toMatchObject([{ status: 'rejected', reason: { message: 'refused' } }]);
  expect(lines[0]).not.toContain('hunter2');
  expect(fields.results[0].reason).toBe(reason);
});
