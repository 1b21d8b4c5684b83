import { ConfigMap, Lease } from '@keelson/client';
import { missingBinaries, startControlPlane } from '@keelson/testing';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { TermEndedError } from '../src/index.js';
import { createContest, RENEWAL, rulesOf, TIMINGS, WATCH } from './contest.js';

const { leaseDurationMs, renewDeadlineMs, retryPeriodMs } = TIMINGS;
const noScheduler = await missingBinaries('kube-scheduler');
let plane;
beforeAll(async () => void (plane = await startControlPlane()));
afterAll(() => plane?.stop());

function test(name, body) {
  it.concurrent(name, async (context) => {
    await body({ ...(await createContest(plane, context)), expect: context.expect, context });
  });
}

describe.concurrent('campaigning', () => {
  test('hands over through the watch, with no timer and no poll', async ({ candidate, lease, expect }) => {
    const [a, b] = [await candidate('a'), await candidate('b', { manual: true })];
    const first = await a.campaign();
    const won = b.campaign();
    await b.follows('a');
    await b.watching();
    await first.release({ hint: { next: 1 } });
    expect(await won).toMatchObject({ term: { number: 1 }, hint: { next: 1 } });
    expect(first.term).toMatchObject({ number: 0, reason: 'stopped' });
    expect(b.requests('GET')).toHaveLength(1);
    expect((await lease()).spec).toMatchObject({ holderIdentity: 'b', leaseDurationSeconds: 600, leaseTransitions: 1 });
  });

  test('lets one of several simultaneous bids win', async ({ candidate, holder, expect }) => {
    const all = await Promise.all(['a', 'b', 'c'].map((name) => candidate(name)));
    const bids = all.map(({ proxy }) => proxy.holdRequest({ method: 'POST' }));
    all.forEach(({ campaign }) => campaign());
    await Promise.all(bids.map(({ hit }) => hit));
    bids.forEach((bid) => bid.release());
    await expect.poll(() => all.map(({ seen }) => seen.state).sort()).toEqual(['running', 'standby', 'standby']);
    expect(all.map(({ seen }) => seen.holder)).toEqual(Array(3).fill(await holder()));
  });

  test("waits out the record's duration by its own clock", async ({ candidate, write, expect }) => {
    await write({ holderIdentity: 'gone', leaseDurationSeconds: 30, renewTime: '1970-01-02T00:00:00.000000Z' });
    const a = await candidate('a', { manual: true });
    const won = a.campaign();
    await a.follows('gone');
    await a.watching();
    await a.clock.advance(29_999);
    await a.client.serves(Lease);
    expect(a.requests('PUT')).toEqual([]);
    await a.clock.advance(1);
    expect(await won).toMatchObject({ wonAt: 30_000, term: { number: 1 } });
  });

  test('needs just the rights of access()', async ({ candidate, key, expect }) => {
    const rules = rulesOf((await candidate('any')).elector.access());
    const user = await plane.createUser({ namespace: key.namespace, rules });
    const [a, b] = [await candidate('a', { user }), await candidate('b', { user })];
    const first = await a.campaign();
    const won = b.campaign();
    await b.watching();
    await expect.poll(() => a.requests('PUT').length).toBeGreaterThan(1);
    await first.release();
    await won;
    const requests = [...a.proxy.requests, ...b.proxy.requests];
    expect(requests.filter(({ status }) => status === 403)).toEqual([]);
    const verbOf = ({ watch, method }) => (watch ? 'watch' : { GET: 'get', PUT: 'update', POST: 'create' }[method]);
    expect(new Set(requests.map(verbOf))).toEqual(new Set(rules.flatMap(({ verbs }) => verbs)));
  });

  test('polls when it may not watch, and does not keep asking', async ({ candidate, key, expect }) => {
    const rules = [{ apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['get', 'update'] }];
    const b = await candidate('b', { user: await plane.createUser({ namespace: key.namespace, rules }) });
    const first = await (await candidate('a')).campaign();
    const won = b.campaign();
    await expect.poll(() => b.requests('GET').length).toBeGreaterThan(4);
    await expect.poll(() => b.seen.warnings).toEqual(['cannot watch the Lease, so polling it']);
    await first.release();
    expect((await won).term.number).toBe(1);
    expect(b.proxy.requests.filter(({ watch }) => watch)).toHaveLength(1);
  });

  test('wins though the reply to its bid is lost', async ({ candidate, holder, expect }) => {
    const a = await candidate('a');
    a.proxy.dropReply({ method: 'POST', times: 1 });
    expect((await a.campaign()).term.number).toBe(1);
    expect(await holder()).toBe('a');
  });

  test('frees the Lease when it is aborted with a bid on the wire', async ({ candidate, holder, expect }) => {
    const a = await candidate('a');
    const reply = a.proxy.holdReply({ method: 'POST' });
    const stop = new AbortController();
    const won = a.campaign(stop.signal);
    await reply.hit;
    stop.abort(new Error('enough'));
    await expect(won).rejects.toThrow('enough');
    expect(await holder()).toBe('');
  });

  for (const [state, method, spec] of [
    ['missing', 'POST'],
    ['free', 'PUT', { leaseTransitions: 3 }],
  ]) {
    test(`makes a bid for a ${state} Lease void if it has yet to arrive at the abort`, async (contest) => {
      const { candidate, write, holder, expect } = contest;
      if (spec) await write(spec);
      const a = await candidate('a');
      const bid = a.proxy.holdRequest({ method, times: 1 });
      const stop = new AbortController();
      const won = a.campaign(stop.signal);
      await bid.hit;
      stop.abort(new Error('enough'));
      await expect(won).rejects.toThrow('enough');
      bid.release();
      await expect.poll(() => a.requests(method)[0].status).toBeDefined();
      expect([a.requests(method)[0].status, await holder()]).toEqual([409, '']);
    });
  }

  test("does not lead from a kubeconfig's namespace while a namesake is held in another", async (contest) => {
    const { candidate, admin, key, expect } = contest;
    const name = 'deployed';
    const timings = { leaseDurationMs: 5_000, renewDeadlineMs: 4_500 };
    const deployed = await candidate('deployed', { name, ...timings });
    const laptop = await candidate('laptop', { name, namespace: undefined });
    const first = await laptop.campaign();

    const tenure = await deployed.campaign();
    await expect.poll(() => first.term.reason).toBe('usurped');
    await first.release();
    const second = laptop.campaign();
    const objection = `cannot campaign: "deployed" holds the Lease "deployed" in "${key.namespace}"`;
    await expect.poll(() => laptop.seen.error?.message).toContain(objection);
    expect(tenure.term.reason).toBeUndefined();

    tenure.abandon();
    await second;
    expect((await admin.get(Lease, { namespace: 'default', name })).spec.holderIdentity).toBe('laptop');
  });

  test('stands aside for longer than client-go takes to poll', async ({ candidate, expect }) => {
    const a = await candidate('a', { manual: true });
    await (await a.campaign()).release({ standAside: true });
    const won = a.campaign();
    await expect(a.campaign()).rejects.toThrow('release its tenure first');
    await a.clock.advance(2.2 * retryPeriodMs);
    await a.client.get(Lease, { namespace: 'default', name: 'none' }).catch(() => {});
    expect(a.requests('GET').filter(({ path }) => path.endsWith('/contest'))).toHaveLength(1);
    await a.clock.advance(retryPeriodMs);
    expect((await won).term.number).toBe(1);
  });
});

describe.concurrent('leading', () => {
  test('stops at once when it sees another holder', async ({ candidate, write, holder, expect }) => {
    const tenure = await (await candidate('a', { manual: true })).campaign();
    await write({ holderIdentity: 'usurper' });
    await expect.poll(() => tenure.term.reason).toBe('usurped');
    await tenure.release();
    expect(await holder()).toBe('usurper');
  });

  test('counts its deadline from when a renewal was sent', async ({ candidate, key, expect }) => {
    const a = await candidate('a', { manual: true });
    const { term } = await a.campaign();
    const reply = a.proxy.holdReply({ ...RENEWAL, times: 1 });
    await a.clock.advance(retryPeriodMs);
    await reply.hit;
    await a.clock.advance(10_000);
    const next = a.proxy.holdRequest(RENEWAL);
    reply.release();
    await expect.poll(() => a.clock.advance(0).then(() => next.hits)).toBe(1);
    const held = a.proxy.holdRequest({ method: 'POST' });
    const write = term.client.create(ConfigMap, { metadata: key }).catch((error) => error);
    await held.hit;
    await a.clock.advance(renewDeadlineMs - 10_001);
    expect(term.reason).toBeUndefined();
    await a.clock.advance(1);
    expect(term.reason).toBe('expired');
    expect(await write).toBeInstanceOf(TermEndedError);
  });

  test('keeps the Lease through a lost reply and an edit by someone else', async ({
    candidate,
    admin,
    key,
    expect,
  }) => {
    const a = await candidate('a');
    a.proxy.blackHole(WATCH);
    const { term } = await a.campaign();
    await a.proxy.dropReply({ ...RENEWAL, times: 1 }).hit;
    await admin.patch(Lease, key, { metadata: { labels: { team: 'blue' } } });
    const before = a.requests('PUT').length;
    await expect
      .poll(() =>
        a
          .requests('PUT')
          .slice(before)
          .map(({ status }) => status),
      )
      .toContain(200);
    await expect.poll(() => a.seen.state).toBe('running');
    expect([term.reason, (await admin.get(Lease, key)).metadata.labels]).toEqual([undefined, { team: 'blue' }]);
  });

  test('renews over a new connection when its own goes silent', async ({ candidate, expect }) => {
    const a = await candidate('a', { renewDeadlineMs: 12_000 });
    const { term } = await a.campaign();
    await a.watching();
    const frozen = Math.max(...a.proxy.requests.map(({ connection }) => connection));
    a.proxy.freezeConnections();
    const renewals = () => a.requests('PUT').filter(({ connection, status }) => connection > frozen && status === 200);
    await expect.poll(() => term.reason ?? renewals().length > 1).toBe(true);
  });

  test('goes on renewing after end(), and not after abandon()', async ({ candidate, holder, expect }) => {
    const a = await candidate('a');
    const tenure = await a.campaign();
    tenure.end();
    await expect.poll(() => a.requests('PUT').length).toBeGreaterThan(2);
    tenure.abandon();
    await tenure.release();
    await expect.poll(() => a.proxy.openConnections).toBe(0);
    expect(await holder()).toBe('a');
  });

  test('goes on counting when the Lease is deleted', async ({ candidate, admin, key, expect }) => {
    const [a, b] = [await candidate('a'), await candidate('b')];
    const first = await a.campaign();
    b.campaign();
    await b.watching();
    await admin.delete(Lease, key);
    await expect.poll(() => first.term.reason).toBe('deleted');
    await b.follows(undefined);
    await first.release();
    expect((await a.campaign()).term.number).toBe(1);
    await b.follows('a');
  });

  test('calls a Lease that was made again unseen deleted', async ({ candidate, admin, key, write, expect }) => {
    const a = await candidate('a', { manual: true });
    a.proxy.blackHole(WATCH);
    const { term } = await a.campaign();
    await admin.delete(Lease, key);
    await write({ holderIdentity: 'a', leaseTransitions: 0 });
    await expect.poll(() => a.clock.advance(retryPeriodMs).then(() => term.reason)).toBe('deleted');
  });

  test('waits a whole lease from when a held Lease vanishes', async ({ candidate, admin, key, write, expect }) => {
    await write({ holderIdentity: 'other', leaseDurationSeconds: 600, leaseTransitions: 4 });
    const a = await candidate('a', { manual: true });
    const won = a.campaign();
    await a.watching();
    await a.clock.advance(leaseDurationMs - 1);
    await admin.delete(Lease, key);
    await a.follows(undefined);
    await a.clock.advance(leaseDurationMs - 1);
    await a.client.serves(Lease);
    expect(a.requests('POST')).toEqual([]);
    await a.clock.advance(1);
    expect((await won).term.number).toBe(5);
  });

  test('waits a whole lease if the Lease vanished while it was cut off', async ({
    candidate,
    admin,
    key,
    write,
    expect,
  }) => {
    const a = await candidate('a', { manual: true });
    const first = await a.campaign();
    const silence = a.proxy.blackHole({});
    await a.clock.advance(TIMINGS.renewDeadlineMs);
    await first.release();
    await write({ holderIdentity: 'other', leaseTransitions: 1 });
    await admin.delete(Lease, key);
    silence.clear();
    a.proxy.resetConnections();

    const creates = a.requests('POST').length;
    const won = a.campaign();
    await a.follows(undefined);
    expect(a.requests('POST')).toHaveLength(creates);
    await expect
      .poll(() => a.clock.advance(leaseDurationMs).then(() => a.requests('POST').length))
      .toBeGreaterThan(creates);
    await won;
  });
});

describe.concurrent('releasing', () => {
  test('writes what client-go writes, and leaves no timer or connection', async ({ candidate, lease, expect }) => {
    const [a, b] = [await candidate('a', { manual: true }), await candidate('b', { manual: true })];
    const tenure = await a.campaign();
    const stop = new AbortController();
    const lost = b.campaign(stop.signal);
    await Promise.all([a.watching(), b.watching()]);
    stop.abort();
    await expect(lost).rejects.toThrow('aborted');
    await tenure[Symbol.asyncDispose]();
    expect((await lease()).spec).toMatchObject({ holderIdentity: '', leaseDurationSeconds: 1, leaseTransitions: 0 });
    for (const { clock, proxy, seen } of [a, b]) {
      await expect.poll(() => [clock.timers, proxy.openConnections, seen.state]).toEqual([0, 0, 'stopped']);
    }
  });

  test('tries again when the connection breaks', async ({ candidate, holder, expect }) => {
    const a = await candidate('a', { manual: true });
    const tenure = await a.campaign();
    a.proxy.reset({ ...RENEWAL, times: 1 });
    await tenure.release();
    expect([await holder(), a.seen.warnings]).toEqual(['', []]);
  });

  test('says so when it cannot, and does not reject', async ({ candidate, expect }) => {
    const a = await candidate('a', { manual: true });
    const tenure = await a.campaign();
    a.proxy.inject(RENEWAL, { status: 500 });
    await tenure.release();
    expect(a.seen.warnings).toEqual([expect.stringContaining('could not release the Lease')]);
  });

  test('leaves out a hint that cannot be stored, and says so', async ({ candidate, holder, expect }) => {
    const a = await candidate('a');
    for (const hint of [1n, 'x'.repeat(140_000)]) {
      await (await a.campaign()).release({ hint });
      expect(await holder()).toBe('');
    }
    expect((await a.campaign()).hint).toBeUndefined();
    expect(a.seen.warnings).toEqual(Array(2).fill('releasing the Lease without its hint'));
  });
});

describe.concurrent('beside kube-scheduler', () => {
  async function startScheduler({ namespace, name }, { skip, onTestFinished }) {
    if (noScheduler) skip(noScheduler);
    const timings = { leaseDuration: '6s', renewDeadline: '5s', retryPeriod: '250ms' };
    const scheduler = await plane.startScheduler({ leaseNamespace: namespace, leaseName: name, ...timings });
    onTestFinished(() => scheduler.stop('SIGKILL'));
    return scheduler;
  }
  const GO_IDENTITY = /_[-0-9a-f]{36}$/;

  test('hands over by release both ways, and ignores its own stale hint', async (contest) => {
    const { candidate, key, lease, holder, expect, context } = contest;
    const a = await candidate('a');
    const first = await a.campaign();
    const scheduler = await startScheduler(key, context);
    expect(await holder()).toBe('a');
    await first.release({ hint: 'stale' });
    await expect.poll(holder).toMatch(GO_IDENTITY);
    expect((await lease()).metadata.annotations['keelson.dev/handover']).toContain('stale');
    const won = a.campaign();
    await a.follows(await holder());
    await scheduler.stop();
    expect(await won).toMatchObject({ term: { number: 2 }, hint: undefined });
  });

  test('keeps it out while renewing, and takes over by expiry both ways', async (contest) => {
    const { candidate, key, holder, expect, context } = contest;
    const a = await candidate('a', { leaseDurationMs: 6_000, renewDeadlineMs: 4_900, retryPeriodMs: 500 });
    const scheduler = await startScheduler(key, context);
    await expect.poll(holder).toMatch(GO_IDENTITY);
    const won = a.campaign();
    await a.follows(await holder());
    await scheduler.stop('SIGKILL');
    const { term } = await won;
    await startScheduler(key, context);
    const before = a.requests('PUT').length;
    await expect.poll(() => a.requests('PUT').length).toBeGreaterThan(before + 14);
    expect([term.number, term.reason, await holder()]).toEqual([1, undefined, 'a']);
    a.proxy.blackHole(RENEWAL);
    await expect.poll(holder).toMatch(GO_IDENTITY);
    expect(term.reason).toBe('expired');
  });
});
