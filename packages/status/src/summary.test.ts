import { expect, it } from 'vitest';
import { declare, failure, spyLog } from '../test/reports.js';
import { serve } from '../test/serve.js';
import { isFromLoopback } from './caller.js';
import { createMetrics, createStatus, createStatusServer } from './index.js';

/** A request that names another host is an outsider's, on any system. */
const OUTSIDER = { host: 'operator.shop.svc:8081' };
const PATHS = ['/statusz', '/readyz', '/readyz?verbose', '/readyz/claims', '/readyz/database', '/healthz', '/metrics'];

/** Every text that must be withheld has the word "private" in it. */
function troubled() {
  const status = createStatus({ name: 'app' });
  const error = failure('private message', 'Forbidden', new Error('private cause'));
  const details = () => ({
    queueDepth: 3,
    active: [{ key: 'private/active', runningMs: 5_000, overdue: true }],
    failing: [{ key: 'private/failing', attempts: 2, message: 'private failure' }],
    unforeseen: 'private extra',
  });
  status.reporter.service({ state: 'failed', error });
  status.reporter.leadership({ identity: 'private-pod', leader: true, holder: 'private-pod', term: 4, fenced: false });
  status.reporter.wedged('leader-work', error);
  declare(status, 'claims', 'retrying', { critical: true, error, details });
  declare(status, 'tls', 'failed', {
    critical: true,
    error: failure('private', 'Host: private.example is not in the cert'),
  });
  declare(status, 'named', 'degraded', {
    error: Object.assign(new Error(), { name: 'private-name' }),
    details: () => JSON.parse('private'),
  });
  status.addCheck('readyz', 'database', () => Promise.reject(failure('private address', 'Unreachable')));
  return { status, metrics: createMetrics({ status }) };
}

async function readAll(get, options = {}) {
  const page = get('/statusz', { ...options, headers: { ...options.headers, accept: 'text/html' } });
  return [await page, ...(await Promise.all(PATHS.map((path) => get(path, options))))];
}

it('shows an outsider no object name or error text, under the same status codes', async () => {
  const { get } = await serve(troubled());
  const [inside, outside] = [await readAll(get), await readAll(get, { headers: OUTSIDER })];
  expect(inside.map(({ body }) => body.includes('private'))).toEqual([...Array(7).fill(true), false]);
  expect(outside.filter(({ body }) => body.includes('private'))).toEqual([]);
  expect(outside.map(({ code }) => code)).toEqual(inside.map(({ code }) => code));
});

it("shows an outsider each component's state and reason, and says that there is more", async () => {
  const { get } = await serve(troubled());
  const [page, json, readyz] = await readAll(get, { headers: OUTSIDER });
  expect(page.body).toContain('kubectl port-forward');
  expect(JSON.parse(json.body)).toMatchObject({
    detailsWithheld: true,
    leader: true,
    term: 4,
    fenced: false,
    components: [
      { name: 'claims', state: 'retrying', reason: 'Forbidden', details: { queueDepth: 3 } },
      { name: 'tls', state: 'failed', reason: 'Error' },
      { name: 'named', state: 'degraded', reason: 'Error' },
    ],
  });
  expect(readyz.body.split('\n')).toEqual([
    '[-]claims failed: retrying: Forbidden',
    '[-]database failed: Unreachable',
    '[-]lifecycle failed: Forbidden',
    '[-]tls failed: Error',
    '',
  ]);
});

// Only Linux gives the loopback interface more than one IPv4 address.
it.runIf(process.platform === 'linux')('believes the address of a connection, whatever its headers claim', async () => {
  const { get } = await serve(troubled());
  for (const headers of [{}, { host: 'localhost', 'x-forwarded-for': '127.0.0.1', forwarded: 'for=127.0.0.1' }]) {
    const replies = await readAll(get, { localAddress: '127.0.0.6', headers });
    expect(replies.filter(({ body }) => body.includes('private'))).toEqual([]);
  }
});

it.each([
  ['127.0.0.1', { host: 'localhost:8081' }, true],
  ['::ffff:127.0.0.1', { host: '127.0.0.1:8081' }, true],
  ['::1', { host: '[::1]:8081' }, true],
  ['127.0.0.1', {}, true],
  ['10.0.0.7', { host: 'localhost' }, false],
  ['::ffff:10.0.0.7', { host: 'localhost' }, false],
  ['::ffff:127.0.0.6', { host: 'localhost' }, false],
  ['fd00::1', { host: 'localhost' }, false],
  [undefined, { host: 'localhost' }, false],
  ['127.0.0.1', { host: 'localhost.example.com' }, false],
  ['127.0.0.1', { host: '127.0.0.1.example.com:8081' }, false],
  ['127.0.0.1', { host: 'localhost', 'x-forwarded-for': '10.0.0.7' }, false],
])('judges a request from %s with %j to be from loopback: %s', (remoteAddress, headers, expected) => {
  expect(isFromLoopback({ socket: { remoteAddress }, headers })).toBe(expected);
});

it('withholds why a request could not be answered', async () => {
  const metrics = createMetrics();
  metrics.include({ getMetricsAsArray: () => JSON.parse('private') });
  const { get } = await serve({ metrics, telemetry: { log: spyLog() } });
  expect(await get('/metrics', { headers: OUTSIDER })).toMatchObject({ code: 500, body: 'SyntaxError\n' });
});

it('shows everything to everyone when the author says so', async () => {
  const { status } = troubled();
  const { get } = await serve({ status, details: 'everyone' });
  expect(JSON.parse((await get('/statusz', { headers: OUTSIDER })).body)).toEqual(status.snapshot());
  expect((await get('/readyz', { headers: OUTSIDER })).body).toContain('private message');
  expect(() => createStatusServer({ port: 0, status, details: true })).toThrow(
    "details must be 'loopback' or 'everyone'",
  );
});

it.each([
  [true, 'this replica, term 4, fenced'],
  [false, 'this replica, term 4, unfenced'],
])('says of a leader with fenced: %s "%s", and that it is ready', async (fenced, text) => {
  const status = createStatus({ name: 'app' });
  status.reporter.service({ state: 'running' });
  status.reporter.leadership({ identity: 'pod-1', leader: true, term: 4, fenced });
  const { get } = await serve({ status });
  const { body } = await get('/statusz', { headers: { accept: 'text/html' } });
  expect(body).toContain(text);
  expect(body).toContain('<h2>Ready</h2>');
  expect(status.snapshot().fenced).toBe(fenced);
});
