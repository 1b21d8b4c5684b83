import { ConfigMap } from '@keelson/client';
import { describe, it } from 'vitest';
import { contents, customKind, isList, names, others, plane, record, setUp } from '../setup.js';

const isStreaming = ({ path }) => path.includes('sendInitialEvents');
const isFollowing = (request) => request.watch && !isStreaming(request);
const rules = (verbs) => [{ apiGroups: [''], resources: ['configmaps'], verbs }];
const status = (code) => ({ kind: 'Status', code, message: `error ${code}` });

describe.concurrent('faults', () => {
  it.for([undefined, 'opaque'])('does not cache a list whose version is %s', async (resourceVersion, test) => {
    const { cache, inform, stateOf, proxy } = await setUp(test);
    proxy.inject(isStreaming, { status: 422, body: status(422) });
    proxy.inject(isList, { status: 200, body: { kind: 'ConfigMapList', metadata: { resourceVersion }, items: [] } });
    const informer = inform({ onFailure: 'retry' });
    await cache.start();
    test
      .expect(stateOf(informer))
      .toMatchObject({ state: 'retrying', message: test.expect.stringContaining('no order') });
  });

  it('follows a CRD that comes late, goes, and comes again', async (test) => {
    const { expect } = test;
    const [crd, Comet] = customKind('Comet');
    const { cache, inform, stateOf, key } = await setUp(test);
    const comets = inform({ onFailure: 'retry' }, Comet);
    const events = record(comets);
    await cache.start();
    expect(stateOf(comets)).toMatchObject({ state: 'retrying', reason: 'ResourceNotServed' });
    expect(() => comets.list()).toThrow('is its CRD installed?');
    await plane.installCrds(crd);
    await others.create(Comet, { metadata: key('a') });
    await expect.poll(() => events).toEqual(['added a']);
    await plane.removeCrd(crd.metadata.name);
    await expect
      .poll(() => stateOf(comets))
      .toMatchObject({ state: 'degraded', reason: 'ResourceNotServed', objects: 0 });
    await plane.installCrds(crd);
    await others.create(Comet, { metadata: key('b') });
    await expect.poll(() => events).toEqual(['added a', 'deleted a', 'added b']);
    await expect.poll(() => stateOf(comets).state).toBe('running');
  });

  it.for([true, false])('gets past dead connections, with http2: %s', async (http2, test) => {
    const { expect } = test;
    const { cache, inform, proxy, put, stateOf, history } = await setUp(test, { http2, watchDurationMs: 1_000 });
    const informer = inform();
    await cache.start();
    proxy.freezeConnections();
    const frozenAt = Date.now();
    await put('a');
    await expect.poll(() => names(informer.list())).toEqual(['a']);
    expect(history).toContain('degraded');
    expect(Date.parse(stateOf(informer).lastContact)).toBeGreaterThan(frozenAt);
  });

  it('gets past a stream that is swallowed on a live connection, and shows its last contact', async (test) => {
    const { expect } = test;
    const { cache, inform, proxy, put, stateOf } = await setUp(test, { watchDurationMs: 1_000 });
    const informer = inform();
    await cache.start();
    const hole = proxy.blackHole({});
    const changed = await put('a');
    await expect.poll(() => stateOf(informer)).toMatchObject({ state: 'degraded', reason: 'Timeout' });
    expect(Date.now() - Date.parse(stateOf(informer).lastContact)).toBeGreaterThan(5_500);
    expect(stateOf(informer).message).toContain('within 6000 ms');
    hole.clear();
    proxy.resetConnections();
    await expect.poll(() => informer.get(changed.metadata)).toBeDefined();
  });

  it('leaves an idle watch alone, and asks for 20 s by default', async (test) => {
    const { expect } = test;
    const [brief, usual] = [await setUp(test, { watchDurationMs: 1_000 }), await setUp(test)];
    const events = record(brief.inform());
    usual.inform();
    await Promise.all([brief.cache.start(), usual.cache.start()]);
    const listed = brief.proxy.requests.filter((request) => !isFollowing(request)).length;
    await expect.poll(() => brief.proxy.requests.filter(isFollowing).length).toBeGreaterThan(7);
    expect(brief.proxy.requests.filter((request) => !isFollowing(request))).toHaveLength(listed);
    expect([brief.history, events]).toEqual([['starting', 'running'], []]);
    expect(usual.proxy.requests.find(isFollowing).path).toMatch(/timeoutSeconds=20&/);
  });

  it('keeps one watch through 50 resets, and backs off', async (test) => {
    const { expect } = test;
    const { cache, clock, inform, proxy, put, openWatches, stateOf } = await setUp(test);
    const informer = inform();
    const events = record(informer);
    await cache.start();
    const until = (state) =>
      expect.poll(() => (state === 'running' && clock.skip(300), stateOf(informer).state), { interval: 5 }).toBe(state);
    for (let count = 0; count < 50; count++) {
      clock.skip(1_000);
      proxy.resetConnections();
      await until('degraded');
      if (count % 10 === 0) await put(`a${count}`);
      await until('running');
    }
    await expect.poll(() => events).toEqual([0, 10, 20, 30, 40].map((count) => `added a${count}`));
    await expect.poll(() => [openWatches().length, proxy.openConnections]).toEqual([1, 1]);

    const refused = proxy.inject({}, { status: 403, body: status(403) });
    proxy.resetConnections();
    await expect.poll(() => refused.hits).toBeGreaterThanOrEqual(3);
    const [, second, third] = proxy.requests.filter((request) => request.status === 403);
    expect(third.at - second.at).toBeGreaterThan(240);
  });

  it('does not count as synced while it may list but not watch', async (test) => {
    const { expect } = test;
    const user = await plane.createUser({ rules: rules(['list']) });
    const { cache, inform, stateOf, put } = await setUp(test, { user });
    const informer = inform();
    const started = cache.start();
    await expect.poll(() => stateOf(informer)).toMatchObject({ state: 'retrying', reason: 'Forbidden' });
    expect(() => informer.list()).toThrow('cannot watch configmaps');
    await put('a');
    await user.grant(rules(['watch']));
    await started;
    await expect.poll(() => names(informer.list())).toEqual(['a']);
  });

  it("fails the start when a 'fail' informer is overdue, and gives up a 'continue' one at once", async (test) => {
    const { expect } = test;
    const { cache, clock, inform, stateOf } = await setUp(test, { user: await plane.createUser() });
    const [needed, optional] = [inform(), inform({ labelSelector: 'a', onFailure: 'continue' })];
    const started = cache.start();
    await expect.poll(() => [stateOf(needed).state, stateOf(optional).state]).toEqual(['retrying', 'failed']);
    clock.skip(120_000);
    await expect(started).rejects.toThrow(/informer:configmaps: not synced within 120000 ms.*forbidden/);
  });

  it('goes on in one namespace when the other is revoked', async (test) => {
    const { expect } = test;
    const [lost, user] = await Promise.all([plane.createNamespace(), plane.createUser()]);
    const { cache, inform, namespace, proxy, put, stateOf } = await setUp(test, { user });
    for (const each of [namespace, lost]) await user.grant(rules(['list', 'watch']), { namespace: each });
    await put('theirs', '1', { namespace: lost });
    const informer = inform({ namespaces: [namespace, lost] });
    const events = record(informer);
    await cache.start();
    await user.revoke({ namespace: lost });
    proxy.resetConnections();
    await put('ours');
    const degraded = { state: 'degraded', reason: 'Forbidden', message: expect.stringContaining(lost) };
    await expect.poll(() => stateOf(informer)).toMatchObject(degraded);
    await expect.poll(() => events).toEqual(['added theirs', 'added ours']);
  });

  it('finds what it missed by one relist, deleting a namesake before adding it', async (test) => {
    const { expect } = test;
    const { cache, inform, proxy, put, remove, key } = await setUp(test);
    for (const name of ['changed', 'gone', 'reborn', 'same']) await put(name);
    const informer = inform();
    await cache.start();
    const events = record(informer);
    await remove('reborn');
    await put('reborn');
    await expect.poll(() => events.slice(4)).toEqual(['deleted reborn', 'added reborn']);
    const same = informer.get(key('same'));

    proxy.blackHole({ watch: true }).clear();
    await Promise.all([put('changed', '2'), remove('gone'), remove('reborn'), put('new')]);
    await put('reborn');
    proxy.inject({ times: 1 }, { status: 200, body: { type: 'ERROR', object: status(410) } });
    proxy.resetConnections();
    await expect
      .poll(() => events.slice(6))
      .toEqual(['deleted gone', 'updated changed', 'added new', 'deleted reborn', 'added reborn']);
    expect(informer.get(key('same'))).toBe(same);
  });

  it('keeps its store through a relist that is cut short, and honours Retry-After on a page', async (test) => {
    const { expect } = test;
    const { cache, inform, proxy, put, stateOf } = await setUp(test, { pageSize: 2 });
    for (const name of 'abcde') await put(name);
    proxy.inject(isStreaming, { status: 422, body: status(422) });
    const informer = inform();
    const events = record(informer);
    await cache.start();
    const cut = proxy.reset({ path: 'continue=' }, { afterBytes: 700 });
    proxy.inject({ watch: true, times: 1 }, { status: 410, body: status(410) });
    proxy.resetConnections();
    await expect.poll(() => stateOf(informer).message).toContain('cannot list');
    expect(informer.list()).toHaveLength(5);
    cut.clear();
    const refused = await proxy.inject(
      { path: 'continue=', times: 1 },
      { status: 429, headers: { 'retry-after': '1' } },
    ).hit;
    await expect.poll(() => stateOf(informer).state).toBe('running');
    expect(proxy.requests[proxy.requests.indexOf(refused) + 1].at - refused.at).toBeGreaterThan(990);
    expect(events).toHaveLength(5);
    expect(proxy.requests.filter(isStreaming)).toHaveLength(1);
  });

  it.for([
    ['a page of HTML', { status: 200, body: '<html>' }, 'the reply is not JSON'],
    ["a proxy's 404", { status: 404, body: '404 page not found' }, 'is not served'],
    ['an error in the stream', { status: 200, body: { type: 'ERROR', object: status(500) } }, 'error 500'],
    ['an event over 16 MiB', { status: 200, body: `{"type":"${'x'.repeat(16 << 20)}` }, 'over the limit of 16 MiB'],
  ])('reports %s, and recovers with its store intact', async ([, reply, message], test) => {
    const { expect } = test;
    const { cache, inform, proxy, put, stateOf, lists } = await setUp(test);
    await put('a');
    const informer = inform();
    const events = record(informer);
    await cache.start();
    const fault = proxy.inject((request) => request.watch || (isList(request) && reply.status === 404), reply);
    const listed = lists().length;
    proxy.resetConnections();
    await expect.poll(() => stateOf(informer).message).toContain(message);
    await expect.poll(() => fault.hits + lists().length - listed).toBeGreaterThanOrEqual(3);
    fault.clear();
    await put('b');
    await expect.poll(() => events).toEqual(['added a', 'added b']);
  });

  it('reports watches that keep ending at once with no word', async (test) => {
    const { cache, inform, proxy, put, stateOf } = await setUp(test);
    const informer = inform();
    await cache.start();
    const fault = proxy.inject(isFollowing, { status: 200, body: '' });
    proxy.resetConnections();
    await test.expect.poll(() => stateOf(informer).message, { timeout: 15_000 }).toContain('ends at once');
    fault.clear();
    await put('a');
    await test.expect.poll(() => [stateOf(informer).state, informer.list().length]).toEqual(['running', 1]);
  });

  it.for([
    [
      'cannot make it fresh',
      { type: 'ERROR', object: { ...status(504), details: { causes: [{ reason: 'ResourceVersionTooLarge' }] } } },
    ],
    ['does not know the option', { type: 'DELETED', object: { metadata: { name: 'ghost', resourceVersion: '1' } } }],
  ])('falls back to a list when the server of a streaming one %s', async ([, event], test) => {
    const { cache, inform, proxy, put } = await setUp(test, { syncTimeoutMs: 20_000 });
    const end = { metadata: { resourceVersion: '2', annotations: { 'k8s.io/initial-events-end': 'true' } } };
    proxy.inject(isStreaming, {
      status: 200,
      body: [event, { type: 'BOOKMARK', object: end }].map((each) => JSON.stringify(each)).join('\n'),
    });
    await put('a');
    const informer = inform();
    await cache.start();
    test.expect(contents(informer.list())).toEqual({ a: '1' });
  });

  it.for([
    ['list', (request) => !isFollowing(request)],
    ['watch', isFollowing],
  ])('stops in the middle of its first %s, and leaves nothing behind', async ([, match], test) => {
    const { expect } = test;
    const { cache, clock, inform, proxy, stateOf } = await setUp(test);
    const informer = inform();
    informer.subscribe(() => {}, { resyncMs: 1_000 });
    const hole = proxy.blackHole(match);
    const started = cache.start().catch((error) => error.name);
    await hole.hit;
    await cache.stop();
    expect([await started, stateOf(informer).state, clock.timers.size]).toEqual(['AbortError', 'stopped', 0]);
    await expect.poll(() => proxy.requests.filter(({ open }) => open)).toEqual([]);
    expect(hole.hits).toBe(1);
    expect(() => cache.informer(ConfigMap)).toThrow('the cache has stopped');
  });
});
