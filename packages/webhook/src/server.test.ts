import { once } from 'node:events';
import { Agent } from 'node:https';
import { connect } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { ConfigMap, Secret } from '@keelson/client';
import { defer } from '@keelson/lifecycle/internal';
import { describe, expect, it, vi } from 'vitest';
import { admissionReview, open } from '../test/caller.js';
import { createLocalServer } from '../test/local-server.js';

const PATH = '/validate--v1-configmap';
const IN_FLIGHT = `requests_in_flight{${PATH}}`;
const review = admissionReview(ConfigMap, { metadata: { name: 'a' } });

async function serve(handler = (_request, _context) => {}, { isOpen = true } = {}) {
  const local = await createLocalServer();
  local.server.validate(ConfigMap, handler);
  await local.start();
  if (isOpen) local.server.open();
  return local;
}

describe('a request that is no good', () => {
  it.each([
    ['not JSON', '{"data": hunter2'],
    ['null', 'null'],
    ['another version', review.replace('k8s.io/v1', 'k8s.io/v1beta1')],
    ['without a uid', admissionReview(ConfigMap, {}, { uid: undefined })],
    ['without its object', admissionReview(ConfigMap, null)],
    ['without its old object', admissionReview(ConfigMap, {}, { operation: 'UPDATE' })],
  ])('gets 400 when it is %s, and is not quoted', async (_, body) => {
    const { post, logged, metric } = await serve();
    const reply = await post(PATH, body);
    expect(reply.status).toBe(400);
    expect(reply.body + logged()).not.toContain('hunter2');
    expect((await post(PATH, review)).response).toMatchObject({ uid: 'u-1', allowed: true });
    expect([400, 200, 500].map((code) => metric(`requests_total{${PATH},${code}}`))).toEqual([1, 1, 0]);
    expect([metric(`latency_seconds{${PATH}}`), metric(IN_FLIGHT)]).toEqual([2, 0]);
  });

  it.each([
    ['is nested 5,000 deep', `${'['.repeat(5_000)}${']'.repeat(5_000)}`, 'nested more than 500 deep'],
    ['holds 2.3 million values', `[${'{},'.repeat(2_300_000)}{}]`, 'too many values'],
  ])('is denied unparsed, with the limit named, when it %s', async (_, data, limit) => {
    const handler = vi.fn();
    const { post } = await serve(handler);
    const { response } = await post(PATH, admissionReview(ConfigMap, { data: 'DATA' }).replace('"DATA"', data));
    expect(response).toEqual({
      uid: 'u-1',
      allowed: false,
      status: { code: 413, message: expect.stringContaining(limit) },
    });
    expect(handler).not.toHaveBeenCalled();
  });

  it('puts no more of a huge uid or name in the log than a real one has', async () => {
    const { post, logged } = await serve(() => Promise.reject(new Error('broken')));
    const huge = 'x'.repeat(6 << 20);
    expect(await post(PATH, admissionReview(ConfigMap, {}, { uid: huge }))).toMatchObject({
      status: 400,
      body: 'request.uid is longer than 253 characters',
    });
    await post(PATH, admissionReview(ConfigMap, {}, { name: huge }));
    expect(logged()).toContain('broken');
    expect(logged().length).toBeLessThan(5_000);
  });

  it('gets 404 for an unknown path and 405 for another method', async () => {
    const { post } = await serve();
    expect((await post('/nowhere', review)).status).toBe(404);
    expect((await post(PATH, '', { method: 'GET' })).status).toBe(405);
  });

  it.each([
    ['announces', { 'content-length': 8 << 20 }, 1],
    ['streams', {}, (7 << 20) + 1],
  ])('gets 413 before it has ended when it %s over 7 MiB', async (_, headers, bytes) => {
    const { server, ca, post } = await serve();
    const { sent, reply } = open(server.port, PATH, { ca, headers });
    sent.write(Buffer.alloc(bytes, ' '));
    expect((await reply).status).toBe(413);
    sent.destroy();
    expect((await post(PATH, review.padEnd(7 << 20))).response.allowed).toBe(true);
  });

  it('gets 408 when its body stalls', async () => {
    const { server, ca, clock, metric } = await serve();
    const { sent, reply } = open(server.port, PATH, { ca });
    sent.write('{');
    await expect.poll(() => metric(IN_FLIGHT)).toBe(1);
    await clock.advance(9_000);
    expect(await reply).toMatchObject({ status: 408, headers: { connection: 'close' } });
  });

  it.each([
    ['kind', admissionReview(Secret, {}), 'only ConfigMap of v1'],
    ['operation', admissionReview(ConfigMap, null, { operation: 'DELETE', oldObject: {} }), 'only CREATE, UPDATE'],
  ])('is refused without the handler when its %s was not declared', async (_, body, message) => {
    const handler = vi.fn();
    const { post } = await serve(handler);
    const { response } = await post(PATH, body);
    expect(response).toMatchObject({ allowed: false, status: { message: expect.stringContaining(message) } });
    expect(handler).not.toHaveBeenCalled();
  });
});

describe('a handler', () => {
  it.each([
    ['returns false', () => false],
    ['rejects with nothing', () => Promise.reject()],
    ['edits what it only validates', ({ object }) => void (object.metadata.name = 'b')],
  ])('does not admit when it %s', async (_, handler) => {
    const { post } = await serve(handler);
    expect((await post(PATH, review)).response).toMatchObject({ allowed: false, status: { code: 500 } });
  });

  it('is aborted and refused before the timeout that the API server states', async () => {
    const entered = defer();
    const { post, clock } = await serve((_, { signal }) => new Promise(() => entered.resolve(signal)));
    const reply = post(`${PATH}?timeout=2s`, review);
    const signal = await entered.promise;
    await clock.advance(1_800);
    expect((await reply).response).toMatchObject({ allowed: false, status: { code: 504 } });
    expect(signal.reason.name).toBe('TimeoutError');
  });

  it('is aborted when the caller hangs up', async () => {
    const entered = defer();
    const { server, ca, metric } = await serve((_, { signal }) => new Promise(() => entered.resolve(signal)));
    const { sent, reply } = open(server.port, PATH, { ca });
    sent.end(review);
    const signal = await entered.promise;
    sent.destroy();
    await expect(reply).rejects.toThrow();
    await expect.poll(() => [signal.aborted, metric(IN_FLIGHT)]).toEqual([true, 0]);
  });

  it('is aborted for each request that was pipelined on a lost connection', async () => {
    const signals = [];
    const { server, ca, metric } = await serve((_, { signal }) => new Promise(() => signals.push(signal)));
    const socket = connectTls({ host: '127.0.0.1', port: server.port, ca });
    socket.write(`POST ${PATH} HTTP/1.1\r\nhost: a\r\ncontent-length: ${review.length}\r\n\r\n${review}`.repeat(2));
    await expect.poll(() => signals.length).toBe(2);
    socket.destroy();
    await expect.poll(() => [...signals.map(({ aborted }) => aborted), metric(IN_FLIGHT)]).toEqual([true, true, 0]);
  });

  it('cannot leak a Secret through its error', async () => {
    const { server, start, post, logged } = await createLocalServer();
    server.validate(Secret, ({ object }) => JSON.parse(object.data.token), { cacheFree: true });
    await start();
    const { body } = await post('/validate--v1-secret', admissionReview(Secret, { data: { token: 'hunter2' } }));
    expect(logged()).toContain('SyntaxError');
    expect(body + logged()).not.toContain('hunter2');
  });
});

describe('the gate', () => {
  it('holds a request until it opens', async () => {
    const handler = vi.fn();
    const { server, post, clock, state } = await serve(handler, { isOpen: false });
    const reply = post(PATH, review);
    await expect.poll(() => clock.timers).toBe(3); // The certificate poll, the deadline and the wait.
    await clock.advance(7_499);
    expect(handler).not.toHaveBeenCalled();
    expect(state()).toBe('starting');
    server.open();
    expect((await reply).response.allowed).toBe(true);
    expect(state()).toBe('running');
  });

  it('turns away those who wait when the server stops', async () => {
    const { server, post, metric } = await serve(undefined, { isOpen: false });
    const reply = post(PATH, review);
    await expect.poll(() => metric(IN_FLIGHT)).toBe(1);
    await server.stop();
    expect((await reply).response).toMatchObject({ allowed: false, status: { code: 503 } });
  });
});

describe('start and stop', () => {
  it('serves on after the signal that it was started with has aborted', async () => {
    const { server, start, post } = await createLocalServer();
    server.validate(ConfigMap, () => {}, { cacheFree: true });
    const scope = new AbortController();
    await start(scope.signal);
    scope.abort();
    expect((await post(PATH, review)).response.allowed).toBe(true);
    expect(() => server.mutate(ConfigMap, () => {})).toThrow('before the server starts');
    await expect(start()).rejects.toThrow('only once');
  });

  it('finishes a request in flight, and leaves no connection or timer', async () => {
    const finish = defer();
    const { server, post, clock, state, metric } = await serve(({ dryRun }) => (dryRun ? undefined : finish.promise));
    const silent = connect(server.port, '127.0.0.1').resume();
    const silentClosed = once(silent, 'close');
    const agent = new Agent({ keepAlive: true });
    const reply = post(PATH, review, { agent });
    await post(PATH, admissionReview(ConfigMap, {}, { dryRun: true }), { agent });
    await expect.poll(() => metric(IN_FLIGHT)).toBe(1);

    const stopped = Promise.all([server.stop(), server.stop()]);
    await expect.poll(state).toBe('stopping');
    finish.resolve();
    expect(await reply).toMatchObject({ response: { allowed: true }, headers: { connection: 'close' } });
    await Promise.all([stopped, silentClosed]);
    await expect.poll(() => Object.keys(agent.freeSockets)).toEqual([]);
    expect([state(), clock.timers, metric(IN_FLIGHT)]).toEqual(['stopped', 0, undefined]);
  });

  it('cuts off a request when the drain overruns', async () => {
    const { server, post, overrun, metric, logged } = await serve(() => new Promise(() => {}));
    const failed = expect(post(PATH, review)).rejects.toThrow();
    await expect.poll(() => metric(IN_FLIGHT)).toBe(1);
    const stopped = server.stop();
    overrun.abort();
    await Promise.all([stopped, failed]);
    expect(logged()).toContain('cut off 1 webhook request');
  });

  it('stops before and during start', async () => {
    const [before, during] = [await createLocalServer(), await createLocalServer()];
    await before.server.stop();
    await expect(before.start()).rejects.toMatchObject({ name: 'AbortError' });
    const aborted = expect(during.start()).rejects.toMatchObject({ name: 'AbortError' });
    await during.server.stop();
    await aborted;
    expect([during.state(), during.clock.timers]).toEqual(['stopped', 0]);
  });

  it('names a port that is in use', async () => {
    const { port } = (await serve()).server;
    const { start, state, clock } = await createLocalServer({ port });
    await expect(start()).rejects.toThrow(`cannot listen for webhooks on 127.0.0.1:${port}: the port is in use`);
    expect([state(), clock.timers]).toEqual(['failed', 0]);
  });
});
