import { ConfigMap } from '@keelson/client';
import { describe, it } from 'vitest';
import { CacheBehindError } from '../../src/index.js';
import { contents, forEver, names, record, setUp } from '../setup.js';

/** A leader and a standby over one namespace, which holds `kept` and `doomed`. */
async function pair(test, options) {
  const leader = await setUp(test);
  const standby = await setUp(test, { namespace: leader.namespace, watchDurationMs: 600_000, ...options });
  await Promise.all([leader.put('kept'), leader.put('doomed')]);
  leader.inform();
  const informer = standby.inform();
  await Promise.all([leader.cache.start(), standby.cache.start()]);
  await leader.cache.beginTerm({ wonAt: leader.clock.now() });
  /** The leader waits only a moment for its own watch, which a busy machine may overrun. */
  async function release() {
    for (let tries = 0; tries < 50; tries++) {
      const hint = await leader.cache.endTerm();
      if (hint) return JSON.parse(JSON.stringify(hint));
      await leader.cache.beginTerm({});
    }
    throw new Error('the leader left no hint');
  }
  const takeOver = (hint) => standby.cache.beginTerm({ wonAt: standby.clock.now(), hint });
  return { leader, standby, informer, release, takeOver };
}

const histories = {
  nothing: [async () => {}, { kept: '1', doomed: '1' }],
  'an update': [({ client, draft }) => client.apply(ConfigMap, draft('kept', '2')), { kept: '2', doomed: '1' }],
  'a delete': [({ client, key }) => client.delete(ConfigMap, key('doomed')), { kept: '1' }],
  'a create and a delete': [
    ({ client, draft, key }) =>
      client.create(ConfigMap, draft('new')).then(() => client.delete(ConfigMap, key('doomed'))),
    { kept: '1', new: '1' },
  ],
};

describe.concurrent('catching up', () => {
  const cases = Object.keys(histories).flatMap((what) => ['hint', 'list'].map((by) => [what, by]));

  it.for(cases)('finds %s behind a stalled watch, by %s', async ([what, by], test) => {
    const { leader, standby, informer, release, takeOver } = await pair(test);
    const [write, expected] = histories[what];
    standby.proxy.blackHole({ watch: true }).clear();
    await write(leader);
    test.expect(await takeOver(by === 'hint' ? await release() : undefined)).toBeUndefined();
    test.expect(contents(informer.list())).toEqual(expected);
  });

  it.for(cases)('needs no full list after %s that its watch has seen, by %s', async ([what, by], test) => {
    const { expect } = test;
    const { leader, standby, informer, release, takeOver } = await pair(test);
    const [write, expected] = histories[what];
    await write(leader);
    await expect.poll(() => contents(informer.list())).toEqual(expected);
    const before = standby.proxy.requests.length;
    await takeOver(by === 'hint' ? await release() : { 'someone else': 'wrote this' });
    const lists = standby.proxy.requests
      .slice(before)
      .filter(({ path, watch }) => !watch || path.includes('sendInitial'));
    expect(lists.map(({ headers }) => headers.accept.includes('PartialObjectMetadataList'))).toEqual(
      by === 'hint' ? [] : [true],
    );
    await leader.put('later');
    await expect.poll(() => names(informer.list())).toContain('later');
  });

  it('does not replay an object that came and went before the term', async (test) => {
    const { leader, standby, informer, release, takeOver } = await pair(test);
    const events = record(informer);
    const held = standby.proxy.holdReply({ watch: true });
    await leader.client.create(ConfigMap, leader.draft('brief'));
    await leader.client.delete(ConfigMap, leader.key('brief'));
    await takeOver(await release());
    held.release();
    await leader.put('later');
    await test.expect.poll(() => events.slice(2)).toEqual(['added later']);
  });

  it('catches up on a resource that never rests', async (test) => {
    const { leader, standby, informer, takeOver } = await pair(test);
    standby.proxy.delay({ watch: true }, 100);
    let [written, busy] = [0, true];
    const writing = (async () => {
      for (; busy && written < 2_000; written++) await leader.put('kept', `${written + 1}`);
    })();
    await test.expect.poll(() => written).toBeGreaterThan(5);
    const inherited = written;
    await takeOver();
    const seen = Number(informer.get(leader.key('kept')).data.value);
    busy = false;
    await writing;
    test.expect(seen).toBeGreaterThanOrEqual(inherited);
  });

  it.for(['in the term', 'just before beginTerm', 'still in flight'])(
    'leaves no hint after an unanswered write %s',
    async (when, test) => {
      const { leader, informer, standby, takeOver } = await pair(test);
      const { client, cache, proxy } = standby;
      if (when !== 'just before beginTerm') await takeOver();
      const fault =
        when === 'still in flight' ? proxy.holdRequest({ method: 'POST' }) : proxy.dropReply({ method: 'POST' });
      const write = client.create(ConfigMap, leader.draft('a')).catch(() => {});
      await (when === 'still in flight' ? fault.hit : write);
      if (when === 'just before beginTerm') await takeOver();
      await informer.resolveDoubts(forEver());
      test.expect(await cache.endTerm()).toBeUndefined();
      fault.release();
      await write;
      await test.expect.poll(() => takeOver().then(() => cache.endTerm())).toBeDefined();
    },
  );

  it('gives up a term in which it cannot catch up, and leaves no hint', async (test) => {
    const { expect } = test;
    const { standby, informer, takeOver } = await pair(test);
    standby.proxy.inject({ watch: false }, { status: 503 });
    const verdict = takeOver();
    await expect.poll(() => standby.stateOf(informer).message).toContain('cannot catch up with the last leader');
    standby.clock.skip(120_000);
    expect(await verdict).toMatchObject({ component: informer.name, action: 'retry' });
    expect(await standby.cache.endTerm()).toBeUndefined();
    await expect.poll(() => standby.stateOf(informer).state).toBe('running');
  });

  it("does not hold up the term for a 'retry' informer, but holds back whoever needs it", async (test) => {
    const { leader, standby, informer, takeOver } = await pair(test, { onFailure: 'retry' });
    standby.proxy.blackHole({ watch: true }).clear();
    await leader.remove('doomed');
    const outage = standby.proxy.inject({}, { status: 503 });
    await takeOver();
    const ready = informer.whenReady(forEver()).then(() => names(informer.list()));
    await test.expect.poll(() => outage.hits).toBeGreaterThan(1);
    outage.clear();
    test.expect(await ready).toEqual(['kept']);
  });

  it('refuses a strict read of an informer that is behind, and no other read', async (test) => {
    const { expect } = test;
    const { leader, standby, informer, takeOver } = await pair(test, { onFailure: 'retry' });
    const index = informer.index('kind', ({ kind }) => kind);
    standby.proxy.blackHole({ watch: true }).clear();
    await leader.remove('doomed');
    const outage = standby.proxy.inject({}, { status: 503 });
    await takeOver();
    const reads = [
      () => informer.list(),
      () => informer.get(leader.key('kept')),
      () => index.get('ConfigMap'),
      () => informer.subscribe(() => {}),
      () =>
        Promise.resolve()
          .then(() => informer.list())
          .catch(() => 'the refusal was swallowed'),
    ];
    for (const read of reads) await expect(standby.cache.readStrictly(read)).rejects.toThrow(CacheBehindError);
    expect(await standby.cache.readStrictly(() => 'reads nothing')).toBe('reads nothing');
    expect(names(informer.list())).toEqual(['doomed', 'kept']);
    outage.clear();
    await informer.whenReady(forEver());
    expect(names(await standby.cache.readStrictly(() => informer.list()))).toEqual(['kept']);
  });

  it("runs a leader's informer for one term at a time", async (test) => {
    const { expect } = test;
    const { cache, clock, inform, proxy, put, remove, stateOf, openWatches } = await setUp(test);
    const informer = inform({ runOn: 'leader' });
    const events = record(informer);
    await put('a');
    await cache.start();
    expect([stateOf(informer).state, proxy.requests]).toEqual(['standby', []]);
    await cache.beginTerm({ wonAt: clock.now() });
    expect(names(informer.list())).toEqual(['a']);
    await cache.endTerm();
    expect(() => informer.list()).toThrow('has not synced');
    await expect.poll(openWatches).toEqual([]);
    await Promise.all([remove('a'), put('b')]);
    await cache.beginTerm({ wonAt: clock.now() });
    expect(events).toEqual(['added a', 'deleted a', 'added b']);
    expect(inform().runOn).toBe('every-replica');
    await cache.endTerm();
    expect(names(informer.list())).toEqual(['b']);
  });
});
