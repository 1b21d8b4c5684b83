import { ConfigMap } from '@keelson/client';
import { describe, it } from 'vitest';
import { names, record, setUp } from '../setup.js';

function unlessBad(object) {
  if (object.data.value === 'bad') throw new Error('no good');
  return object;
}

describe.concurrent('handlers', () => {
  it.for([
    ['transform', (inform) => inform({ transform: unlessBad }), 'left out: the transform failed'],
    ['indexer', (inform) => inform().index('i', (object) => unlessBad(object).kind), 'left out of the index "i"'],
    ['handler', (inform) => inform().subscribe(({ object }) => unlessBad(object)), 'a handler threw on "added"'],
    [
      'async handler',
      (inform) => inform().subscribe(async ({ object }) => unlessBad(object)),
      'a handler threw on "added"',
    ],
  ])('names the object that a %s throws on, and goes on', async ([what, declare, fault], test) => {
    const { expect } = test;
    const { cache, client, draft, inform, namespace, proxy, put, remove, stateOf } = await setUp(test);
    declare(inform);
    const informer = inform(what === 'transform' ? { transform: unlessBad } : {});
    const events = record(informer);
    await put('listed', 'bad');
    await cache.start();
    await put('watched', 'bad');
    const held = proxy.holdReply({ watch: true });
    await client.create(ConfigMap, draft('written', 'bad'));
    held.release();
    await put('good');
    await expect.poll(() => events.at(-1)).toBe('added good');
    const failing = () => (stateOf(informer).failing ?? []).map(({ message }) => message).sort();
    await expect
      .poll(failing)
      .toEqual(['listed', 'watched', 'written'].map((name) => `${namespace}/${name}: ${fault}: no good`));

    await put('watched');
    await expect.poll(failing).toHaveLength(2);
    if (what.endsWith('handler')) return;
    proxy.blackHole({ watch: true }).clear();
    await Promise.all([remove('listed'), remove('written')]);
    proxy.inject({ times: 1 }, { status: 410 });
    proxy.resetConnections();
    await expect.poll(() => stateOf(informer).state, { timeout: 20_000 }).toBe('running');
    await expect.poll(failing, { timeout: 20_000 }).toEqual([]);
  });

  it('gives 1,000 objects to a slow handler and to a late one, and lets neither delay the rest', async (test) => {
    const { expect } = test;
    const { cache, inform, put, key } = await setUp(test);
    for (let batch = 0; batch < 20; batch++)
      await Promise.all(Array.from({ length: 50 }, (_, at) => put(`o${batch}-${at}`)));
    const informer = inform();
    let open;
    const gate = new Promise((resolve) => (open = resolve));
    const seen = [];
    const slow = informer.subscribe((event) => gate.then(() => seen.push(event)));
    const quick = record(informer);
    await cache.start();
    expect([quick.length, slow.synced]).toEqual([1_000, false]);

    let count = 0;
    const late = informer.subscribe(() => void count++);
    expect(late.synced).toBe(false);
    await late.whenSynced();
    expect(count).toBe(1_000);

    for (let value = 2; value <= 20; value++) await put('o0-0', `${value}`);
    await expect.poll(() => quick.length).toBe(1_019);
    open();
    await slow.whenSynced();
    expect(seen.length).toBeGreaterThanOrEqual(1_000);
    await expect
      .poll(() => seen.slice(1_000))
      .toMatchObject([{ previous: { data: { value: '1' } }, object: informer.get(key('o0-0')) }]);
  });

  it('resyncs each handler at its own period, whenever it came, and none that has left', async (test) => {
    const { expect } = test;
    const { cache, clock, inform, put } = await setUp(test);
    await put('a');
    const informer = inform();
    const [never, hourly] = [record(informer), record(informer, { resyncMs: 3_600_000 })];
    await cache.start();
    const gone = [];
    informer.subscribe((event) => gone.push(event), { resyncMs: 1 })();
    const often = record(informer, { resyncMs: 10 });
    await expect.poll(() => often.slice(0, 3)).toEqual(['added a', 'resync a', 'resync a']);
    expect(hourly).toEqual(['added a']);
    clock.skip(3_600_000);
    await expect.poll(() => hourly).toEqual(['added a', 'resync a']);
    expect([never, gone, names(informer.list())]).toEqual([['added a'], [], ['a']]);
  });
});
