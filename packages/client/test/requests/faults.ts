import { freePort, startFaultProxy } from '@keelson/testing';
import { readFile, writeFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, it } from 'vitest';
import { ConfigMap, ConnectionError, createClient, isOutage, wasRefused } from '../../src/index.js';
import { connect, failureOf, plane, take } from './setup.js';

const busy = (seconds, status = 429) => ({
  status,
  headers: { 'retry-after': `${seconds}` },
  body: 'Too many requests',
});

describe.concurrent.for([true, false])('faults, with http2: %s', (http2) => {
  it('repeats a read whose reply was lost, but never a write', async (test) => {
    const { expect } = test;
    const { client, key, create, proxy } = await connect(test, { http2 });
    proxy.dropReply({ method: 'POST', times: 1 });
    proxy.dropReply({ method: 'GET', times: 1 });
    const error = await failureOf(create('a'));
    expect([error.constructor, wasRefused(error), isOutage(error)]).toEqual([ConnectionError, false, true]);
    await client.get(ConfigMap, key('a'));
    proxy.inject({ times: 1 }, busy(0, 503));
    expect(wasRefused(await failureOf(create('b')))).toBe(false);
    expect(proxy.requests.map(({ method }) => method)).toEqual(['POST', 'GET', 'GET', 'POST']);
  });

  it('goes on after GOAWAY, and keeps its open watch', async (test) => {
    const { expect } = test;
    const { client, create, namespace, proxy } = await connect(test, { http2 });
    const { resourceVersion } = await client.list(ConfigMap, { namespace });
    const events = take(client.watch(ConfigMap, { namespace, resourceVersion, durationMs: 600_000 }), 10);
    await expect.poll(() => proxy.requests.at(-1)).toMatchObject({ watch: true, status: 200 });
    for (let count = 0; count < 10; count++) {
      proxy.goAway();
      await create(`a${count}`);
    }
    expect(await events).toHaveLength(10);
    expect(new Set(proxy.requests.map(({ connection }) => connection)).size).toBeGreaterThan(1);
  });

  it('leaves dead connections behind after one timeout', async (test) => {
    const { expect } = test;
    const { client, key, create, proxy } = await connect(test, { http2 });
    await Promise.all(['a', 'b', 'c'].map((name) => create(name)));
    proxy.freezeConnections();
    const error = await failureOf(client.get(ConfigMap, key('a'), { timeoutMs: 200 }));
    expect(error).toMatchObject({ reason: 'Timeout', message: expect.stringContaining('within 200 ms') });
    await client.get(ConfigMap, key('a'), { timeoutMs: 15_000 });
  });

  it("ends a request with its signal's reason, or its client's", async (test) => {
    const { expect } = test;
    const { client, key, proxy } = await connect(test, { http2 });
    for (const send of [
      (signal) => client.get(ConfigMap, key('a'), { signal }),
      (signal) => client.derive({ signal }).delete(ConfigMap, key('a')),
    ]) {
      const [abort, hole] = [new AbortController(), proxy.blackHole({ times: 1 })];
      const failure = failureOf(send(abort.signal));
      const record = await hole.hit;
      abort.abort(new Error('enough'));
      expect(await failure).toBe(abort.signal.reason);
      await expect.poll(() => record.open).toBe(false);
    }
  });

  it('does not take half a list for a whole one', async (test) => {
    const { client, create, namespace, proxy } = await connect(test, { http2 });
    for (const name of 'abc') await create(name);
    proxy.reset({}, { afterBytes: 500 });
    await test.expect(client.list(ConfigMap, { namespace })).rejects.toThrow(ConnectionError);
  });
});

describe.concurrent('faults', () => {
  it('waits as long as Retry-After asks, unless that is past the deadline', async (test) => {
    const { expect } = test;
    const { create, proxy } = await connect(test);
    proxy.inject({ times: 1 }, busy(1));
    await create('a');
    expect(proxy.requests[1].at - proxy.requests[0].at).toBeGreaterThan(990);
    proxy.inject({ times: 1 }, busy(60));
    expect(await failureOf(create('b'))).toMatchObject({ code: 429, retryAfterMs: 60_000 });
  });

  it.for([
    [busy(0), 6],
    [{ status: 401 }, 2],
    [{ status: 500 }, 1],
  ])('gives up on %j after %i attempts', async ([reply, attempts], test) => {
    const { create, proxy } = await connect(test);
    proxy.inject({}, reply);
    test.expect(await failureOf(create('a'))).toMatchObject({ code: reply.status });
    test.expect(proxy.requests).toHaveLength(attempts);
  });

  it("does not count the wait for a watch's opening as its silence", async (test) => {
    const { client, namespace, proxy } = await connect(test);
    const { resourceVersion } = await client.list(ConfigMap, { namespace });
    proxy.inject({ times: 1 }, busy(1));
    let openedAt;
    const onOpen = () => {
      openedAt = performance.now();
      proxy.blackHole({ watch: true });
    };
    const events = client.watch(ConfigMap, { namespace, resourceVersion, timeoutMs: 5_000, onOpen });
    await test.expect(take(events)).rejects.toThrow('no answer');
    test.expect(performance.now() - openedAt).toBeGreaterThan(4_500);
  });

  it('does not count the time that a reader takes as the silence of its watch', async (test) => {
    const { client, create, namespace } = await connect(test);
    const { resourceVersion } = await client.list(ConfigMap, { namespace });
    for (const name of 'ab') await create(name);
    const names = [];
    for await (const { object } of client.watch(ConfigMap, { namespace, resourceVersion, timeoutMs: 5_000 })) {
      if (!object) continue;
      if (names.push(object.metadata.name) === 2) break;
      await sleep(5_100);
    }
    test.expect(names).toEqual(['a', 'b']);
  });

  it('sends no write that is aborted in the turn that made it', async (test) => {
    const { create, proxy } = await connect(test);
    await create('warm');
    const abort = new AbortController();
    const failure = failureOf(create('a', {}, { signal: abort.signal }));
    abort.abort();
    test.expect(await failure).toBe(abort.signal.reason);
    await create('a');
    test.expect(proxy.requests).toHaveLength(2);
  });

  it('knows that a write to a closed port was not sent', async ({ expect }) => {
    const [kubeconfig, server] = [`${plane.directory}/closed-port`, `https://127.0.0.1:${await freePort()}`];
    await writeFile(kubeconfig, (await readFile(plane.kubeconfig, 'utf8')).replace(plane.url, server));
    using client = createClient({ kubeconfig });
    const error = await failureOf(client.delete(ConfigMap, { namespace: 'default', name: 'a' }));
    expect([error.message, wasRefused(error)]).toEqual([expect.stringContaining('is out of reach'), true]);
  });
});

describe.for([true, false])('closing, with http2: %s', (http2) => {
  it('leaves no socket or timer, even with requests on a dead connection', async ({ expect }) => {
    const handles = () =>
      process.getActiveResourcesInfo().filter((type) => /TCP(Socket)?Wrap|Timeout/.test(type)).length;
    await using proxy = await startFaultProxy(plane, { http2 });
    const before = handles();
    const client = createClient({ kubeconfig: proxy.kubeconfig });
    const dedicated = client.dedicated();
    await Promise.all([client, dedicated].map((each) => each.serves(ConfigMap)));
    proxy.freezeConnections();
    const pending = [client, dedicated].map((each) => failureOf(take(each.watch(ConfigMap, { durationMs: 600_000 }))));
    await expect.poll(handles).toBeGreaterThan(before + 3);
    client.close();
    await Promise.all(pending);
    await proxy.stop();
    await expect.poll(handles).toBeLessThanOrEqual(before);
  });
});
