import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { Agent } from 'node:https';
import { connect as connectTls } from 'node:tls';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { connectHttp2, sendHttp1 } from '../http.js';
import { startControlPlane, startFaultProxy } from '../../src/index.js';

let plane;
let proxy;
let configMaps;
beforeAll(async () => {
  plane = await startControlPlane();
});
afterAll(() => plane?.stop());
beforeEach(async () => {
  configMaps = `/api/v1/namespaces/${await plane.createNamespace()}/configmaps`;
});
afterEach(() => proxy?.stop());

const create = (name, data = {}) => plane.request('POST', configMaps, { metadata: { name }, data });
const names = async () => (await plane.request('GET', configMaps)).items.map(({ metadata }) => metadata.name);
const post = (name) => ({ method: 'POST', path: configMaps, body: JSON.stringify({ metadata: { name } }) });

async function openWatch(send) {
  const watch = send({ path: `${configMaps}?watch=true&resourceVersion=0` });
  await expect.poll(() => watch.status).toBe(200);
  return watch;
}

/** Writes an object, and waits until a fresh watch has had it through the proxy: by then any other could have too. */
async function createAndWitness(send, name) {
  await create(name);
  const witness = send({ path: `${configMaps}?resourceVersion=0&watch=1&witness` });
  await expect.poll(() => witness.text).toContain(`"${name}"`);
}

describe.each(['HTTP/2', 'HTTP/1.1'])('over %s', (protocol) => {
  let send;
  beforeEach(async () => {
    proxy = await startFaultProxy(plane, { http2: protocol === 'HTTP/2' });
    const options = { ca: readFileSync(proxy.caFile), agent: new Agent({ keepAlive: true }) };
    const authorization = `Bearer ${plane.token}`;
    send =
      protocol === 'HTTP/2'
        ? connectHttp2(proxy, plane.token).send
        : (request) => sendHttp1(proxy.url, { ...options, ...request, headers: { authorization, ...request.headers } });
  });

  it('passes on who the caller is, and logs the request without its credentials', async () => {
    const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews?pretty=false';
    const headers = { 'impersonate-user': 'someone', 'impersonate-group': ['a', 'b'] };
    const { text } = await send({ method: 'POST', path, headers, body: '{}' }).done;
    expect(JSON.parse(text).status.userInfo.groups).toEqual(['a', 'b', 'system:authenticated']);
    await expect
      .poll(() => proxy.requests)
      .toMatchObject([{ path, watch: false, status: 201, open: false, connection: 1 }]);
    expect(JSON.stringify(proxy.requests)).not.toContain(plane.token);
    expect((await send({ path: configMaps, headers: { authorization: 'Bearer wrong' } }).done).status).toBe(401);
  });

  it('injects answers in the order given, as often as asked', async () => {
    const first = proxy.inject(
      { method: 'post', times: 2 },
      { status: 429, headers: { 'Retry-After': '1' }, body: 'wait' },
    );
    proxy.inject({ path: /configmaps$/g, times: 1 }, { status: 500, body: { kind: 'Status' } });
    const replies = [];
    for (const name of ['a', 'b', 'c', 'd']) replies.push(await send(post(name)).done);
    expect(replies).toMatchObject([
      { status: 429, text: 'wait', headers: { 'retry-after': '1' } },
      { status: 429 },
      { status: 500, text: '{"kind":"Status"}', headers: { 'content-type': 'application/json' } },
      { status: 201 },
    ]);
    expect([first.hits, await names()]).toEqual([2, ['d']]);
  });

  it('delays an open watch and keeps its order', async () => {
    const watch = await openWatch(send);
    const long = proxy.delay({ path: 'watch=true' }, 600_000);
    await create('first');
    await createAndWitness(send, 'second');
    expect(watch.text).toBe('');
    proxy.delay({ watch: true }, 50);
    long.clear();
    await expect.poll(() => watch.text).toMatch(/"first"[^]*"second"/);
  });

  it('black-holes both ways, and open streams stay dead after clear', async () => {
    const watch = await openWatch(send);
    const hole = proxy.blackHole((request) => request.path.includes('configmaps'));
    const write = send(post('lost'));
    await expect.poll(() => hole.hits).toBe(2);
    hole.clear();
    await createAndWitness(send, 'unseen');
    expect([watch, write]).toMatchObject([
      { text: '', ending: undefined },
      { status: undefined, ending: undefined },
    ]);
    expect(await names()).toEqual(['unseen']);
  });

  it('resets open streams, and new ones until cleared', async () => {
    const watch = await openWatch(send);
    const fault = proxy.reset({ path: 'configmaps' });
    expect((await watch.done).ending).toBe('reset');
    expect((await send(post('refused')).done).ending).toBe('reset');
    fault.clear();
    expect((await send(post('accepted')).done).status).toBe(201);
    expect(await names()).toEqual(['accepted']);
  });

  it('cuts a reply short', async () => {
    proxy.reset({}, { afterBytes: 8 });
    expect(await send({ path: configMaps }).done).toMatchObject({ status: 200, text: '{"kind":', ending: 'reset' });
  });

  it('forwards a held request on release, even after its sender has gone', async () => {
    const hold = proxy.holdRequest({ method: 'POST' });
    const write = send(post('late'));
    const record = await hold.hit;
    write.stream.destroy();
    await expect.poll(() => record.open).toBe(false);
    hold.clear();
    await send(post('prompt')).done;
    expect(await names()).toEqual(['prompt']);
    hold.release();
    await expect.poll(() => record.status).toBe(201);
    expect(await names()).toEqual(['late', 'prompt']);
  });

  it('holds the reply to a committed write, and the rest of an open watch', async () => {
    const watch = await openWatch(send);
    proxy.holdReply({ path: 'watch=true' });
    const hold = proxy.holdReply({ method: 'POST' });
    const write = send(post('committed'));
    await hold.hit;
    expect(await names()).toEqual(['committed']);
    await createAndWitness(send, 'later');
    expect([write.status, watch.text]).toEqual([undefined, '']);
    hold.release();
    expect((await write.done).status).toBe(201);
    proxy.clear();
    await expect.poll(() => watch.text).toMatch(/"committed"[^]*"later"/);
  });

  it('drops the reply to a committed write', async () => {
    proxy.dropReply({ method: 'POST' });
    expect(await send(post('committed')).done).toMatchObject({ status: undefined, ending: 'reset' });
    expect(await names()).toEqual(['committed']);
  });

  it('carries a large reply whole', async () => {
    const data = { text: randomUUID().repeat(25_000) };
    await Promise.all(['a', 'b', 'c'].map((name) => create(name, data)));
    const { text } = await send({ path: configMaps }).done;
    expect(JSON.parse(text).items.map((item) => item.data.text === data.text)).toEqual([true, true, true]);
  });

  it('resets connections', async () => {
    const watch = await openWatch(send);
    proxy.resetConnections();
    expect((await watch.done).ending).toBe('reset');
    expect(proxy.openConnections).toBe(0);
    await expect.poll(() => proxy.requests[0].open).toBe(false);
  });

  it('closes open streams on stop, and drops what it holds', async () => {
    const watch = await openWatch(send);
    const hold = proxy.holdRequest({});
    send(post('never'));
    await hold.hit;
    await proxy.stop();
    expect((await watch.done).ending).toBe('reset');
    expect(await names()).toEqual([]);
  });
});

describe('connections', () => {
  beforeEach(async () => {
    proxy = await startFaultProxy(plane);
  });

  it('carries 160 watches, and offers 100 streams on each connection', async () => {
    const clients = [connectHttp2(proxy, plane.token), connectHttp2(proxy, plane.token)];
    const path = `${configMaps}?watch=1&resourceVersion=0`;
    const watches = Array.from({ length: 160 }, (_, index) => clients[index % 2].send({ path }));
    await create('for-all');
    await expect.poll(() => watches.filter(({ text }) => text.includes('for-all')).length).toBe(160);
    expect(clients[0].session.remoteSettings.maxConcurrentStreams).toBe(100);
    expect(proxy.openConnections).toBe(2);
  });

  it('freezes existing connections, pings included, while new ones work', async () => {
    const frozen = connectHttp2(proxy, plane.token);
    const watch = await openWatch(frozen.send);
    proxy.freezeConnections();
    let answered = false;
    frozen.session.ping((error) => (answered = !error));
    await createAndWitness(connectHttp2(proxy, plane.token).send, 'unseen');
    expect([answered, watch.text, watch.ending, proxy.openConnections]).toEqual([false, '', undefined, 2]);
    frozen.session.destroy();
    await expect.poll(() => [proxy.openConnections, proxy.requests[0].open]).toEqual([1, false]);
  });

  it('sends a GOAWAY that open watches survive', async () => {
    const { session, send } = connectHttp2(proxy, plane.token);
    const watch = await openWatch(send);
    proxy.goAway();
    await once(session, 'goaway');
    await create('afterwards');
    await expect.poll(() => watch.text).toContain('afterwards');
  });

  it('offers only HTTP/1.1 when asked, and gives its kubeconfig to the chosen user', async () => {
    const user = await plane.createUser();
    await using plain = await startFaultProxy(plane, { http2: false, user });
    const port = Number(new URL(plain.url).port);
    const socket = connectTls({
      host: '127.0.0.1',
      port,
      ca: readFileSync(plane.caFile),
      ALPNProtocols: ['h2', 'http/1.1'],
    });
    await once(socket, 'secureConnect');
    expect(socket.alpnProtocol).toBe('http/1.1');
    socket.destroy();
    expect(await plane.kubectl(['auth', 'whoami'], { kubeconfig: plain.kubeconfig })).toContain(user.username);
  });

  it('refuses a fault that could not mean what it says', () => {
    expect(() => proxy.reset('/pods')).toThrow('a match is an object');
    expect(() => proxy.reset({ url: '/pods' })).toThrow('no field "url"');
    expect(() => proxy.reset({ times: 0 })).toThrow('times must be at least 1');
    expect(() => proxy.delay({}, '1s')).toThrow('ms must be a number');
    expect(() => proxy.inject({}, { status: 42 })).toThrow('status must be a number');
  });
});
