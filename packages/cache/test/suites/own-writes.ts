import { ConfigMap } from '@keelson/client';
import { describe, it } from 'vitest';
import { contents, forEver, names, others, record, setUp, Widget, WidgetV2 } from '../setup.js';

/** A synced informer whose watch says nothing until `catchUp`. */
async function behind(test, options, resource, prepare) {
  const rig = await setUp(test, { watchDurationMs: 600_000 });
  const informer = rig.inform(options, resource);
  await prepare?.(rig);
  await rig.cache.start();
  const held = rig.proxy.holdReply({ watch: true });
  /** Lets the watch go on, and resolves with what `read` gave at each of its events. */
  async function catchUp(read = () => contents(informer.list())) {
    const [reads, subscription] = [[], informer.subscribe(() => subscription.synced && reads.push(read()))];
    await subscription.whenSynced();
    const events = record(informer);
    held.release();
    await rig.put('last', '1', { labels: { in: 'yes' } });
    await test.expect.poll(() => events.at(-1)).toBe('added last');
    return reads.slice(0, -1);
  }
  return { ...rig, informer, catchUp };
}

const inside = { labels: { in: 'yes' } };

describe.concurrent('own writes', () => {
  it('shows creates, updates and deletes in gets, lists and indexes, and never goes back', async (test) => {
    const { expect } = test;
    const { informer, client, key, draft, namespace, catchUp } = await behind(test, {}, ConfigMap, ({ put }) =>
      put('old'),
    );
    const byValue = informer.index('value', ({ data }) => data.value);
    const created = await client.create(ConfigMap, draft('a'));
    created.data.value = 'mine to change';
    expect(informer.get(key('a')).data.value).toBe('1');
    expect(informer.get(key('a')).metadata).not.toHaveProperty('managedFields');
    await client.derive({}).patch(ConfigMap, key('a'), { data: { value: '2' } });
    await client.delete(ConfigMap, key('old'));
    await client.create(ConfigMap, draft('brief'));
    await client.delete(ConfigMap, key('brief'));
    await client.create(ConfigMap, draft('dry'), { dryRun: true });
    const read = () => [contents(informer.list({ namespace })), names(byValue.get('1')), names(byValue.get('2'))];
    const expected = [{ a: '2' }, [], ['a']];
    expect(read()).toEqual(expected);
    expect(await catchUp(read)).toEqual(Array(5).fill(expected));
  });

  it('shows a generated name, and a namesake in place of the deleted object', async (test) => {
    const { informer, client, key, draft, catchUp } = await behind(test, {}, ConfigMap, ({ put }) => put('a'));
    const { name } = (await client.create(ConfigMap, draft(undefined, '1', { generateName: 'g-' }))).metadata;
    await client.delete(ConfigMap, key('a'));
    await client.create(ConfigMap, draft('a', 'new'));
    test.expect([contents(informer.list()), ...(await catchUp())]).toEqual(Array(4).fill({ [name]: '1', a: 'new' }));
  });

  it('shows a terminating object until its last finalizer is removed', async (test) => {
    const { expect } = test;
    const prepare = ({ put }) => put('a', '1', { finalizers: ['a.io/a'] });
    const { informer, client, key, catchUp } = await behind(test, {}, ConfigMap, prepare);
    await client.delete(ConfigMap, key('a'));
    expect(informer.get(key('a')).metadata.deletionTimestamp).toBeDefined();
    await client.patch(ConfigMap, key('a'), { metadata: { finalizers: null } });
    expect([contents(informer.list()), ...(await catchUp())]).toEqual([{}, {}, {}]);
  });

  it('learns from a delete that finds nothing', async (test) => {
    const { informer, client, key, remove } = await behind(test, {}, ConfigMap, ({ put }) => put('a'));
    await remove('a');
    await client.delete(ConfigMap, key('a'));
    test.expect(informer.list()).toEqual([]);
  });

  it('reads an object written out of its selector as absent', async (test) => {
    const prepare = ({ put }) => put('a', '1', inside);
    const { informer, client, key, draft, catchUp } = await behind(test, { labelSelector: 'in' }, ConfigMap, prepare);
    await client.patch(ConfigMap, key('a'), { data: { value: '2' } });
    await client.patch(ConfigMap, key('a'), { metadata: { labels: null } });
    await client.create(ConfigMap, draft('outside'));
    test.expect([contents(informer.list()), ...(await catchUp())]).toEqual([{}, {}, {}]);
  });

  it('keeps a deleted object hidden while the watch replays its way out of the selector and back', async (test) => {
    const prepare = ({ put }) => put('a', '1', inside);
    const { client, key, put, catchUp } = await behind(test, { labelSelector: 'in' }, ConfigMap, prepare);
    await put('a', '2');
    await put('a', '3', inside);
    await client.delete(ConfigMap, key('a'));
    test.expect(await catchUp()).toEqual([{}, {}, {}]);
  });

  it('shapes replies for metadata-only and transforming informers', async (test) => {
    const { cache, client, draft, inform, key, proxy } = await setUp(test);
    const informers = [
      inform({ metadataOnly: true }),
      inform({ transform: ({ metadata }) => ({ metadata, kind: 'Shaped' }) }),
    ];
    await cache.start();
    proxy.holdReply({ watch: true });
    await client.create(ConfigMap, draft('a'));
    test.expect(informers.map((each) => each.get(key('a')).kind)).toEqual(['PartialObjectMetadata', 'Shaped']);
  });

  it('lets no late reply hide what the watch has said since', async (test) => {
    const { cache, client, draft, inform, proxy, put, remove } = await setUp(test);
    const informer = inform();
    const events = record(informer);
    await cache.start();
    const held = proxy.holdReply({ method: 'PATCH' });
    const writes = ['a', 'b'].map((name) => client.apply(ConfigMap, draft(name)));
    await test.expect.poll(() => events).toHaveLength(2);
    await Promise.all([put('a', '2'), remove('b')]);
    await test.expect.poll(() => events).toHaveLength(4);
    held.release();
    await Promise.all(writes);
    test.expect(contents(informer.list())).toEqual({ a: '2' });
  });

  it('shows a write that was sent before the cache started', async (test) => {
    const { cache, client, draft, inform, proxy } = await setUp(test);
    const informer = inform();
    const held = proxy.holdRequest({ method: 'POST' });
    const write = client.create(ConfigMap, draft('a'));
    await held.hit;
    await cache.start();
    proxy.holdReply({ watch: true });
    held.release();
    await write;
    test.expect(names(informer.list())).toEqual(['a']);
  });

  it('keeps writes that were made while an older list was on its way', async (test) => {
    const { cache, client, draft, inform, key, proxy, put } = await setUp(test);
    await put('old');
    const informer = inform();
    proxy.inject({ path: 'sendInitialEvents' }, { status: 422 });
    const list = proxy.holdReply({ method: 'GET', watch: false });
    const started = cache.start();
    await list.hit;
    await client.create(ConfigMap, draft('new'));
    await client.delete(ConfigMap, key('old'));
    const reads = [];
    informer.subscribe(() => reads.push(names(informer.list())));
    list.release();
    await started;
    await test.expect.poll(() => reads).toEqual(Array(3).fill(['new']));
  });

  it.for([
    ['create', ({ client, draft }) => client.create(ConfigMap, draft('b')), ['1', '1']],
    [
      'generated create',
      ({ client, draft }) => client.create(ConfigMap, draft(undefined, '2', { generateName: 'g' })),
      ['1', '2'],
    ],
    ['patch', ({ client, draft }) => client.apply(ConfigMap, draft('a', '2')), ['2']],
    ['delete', ({ client, key }) => client.delete(ConfigMap, key('a')), []],
  ])('reads live after a %s whose reply was lost, once', async ([, write, values], test) => {
    const { expect } = test;
    const rig = await setUp(test);
    const { cache, inform, proxy, put, lists } = rig;
    await put('a');
    const informer = inform();
    await cache.start();
    proxy.blackHole({ watch: true }).clear();
    proxy.dropReply({ times: 1 });
    await expect(write(rig)).rejects.toThrow('lost the connection');
    await informer.resolveDoubts(forEver());
    expect(
      informer
        .list()
        .map(({ data }) => data.value)
        .sort(),
    ).toEqual(values);
    const listed = lists().length;
    await informer.resolveDoubts(forEver());
    expect(lists()).toHaveLength(listed);
  });

  it('does not show an object that a live read found gone', async (test) => {
    const { informer, key, put, remove, catchUp } = await behind(test);
    await put('a');
    await remove('a');
    await informer.refresh(key('a'), forEver());
    test.expect(await catchUp()).toEqual([{}, {}]);
  });

  it('has no doubt left about a kind that is no longer served', async (test) => {
    const { informer, client, draft, proxy } = await behind(test);
    proxy.inject({ times: 1 }, { status: 500 });
    await test.expect(client.create(ConfigMap, draft('a'))).rejects.toThrow('500');
    proxy.inject({}, { status: 404, body: '404 page not found' });
    await test.expect(informer.resolveDoubts(forEver())).resolves.toBeUndefined();
  });

  it('shows a status at once, and a write to scale or in another version after a live read', async (test) => {
    const { expect } = test;
    const { informer, client, key } = await behind(test, {}, Widget, ({ key }) =>
      others.create(Widget, { metadata: key('a'), spec: { size: 1 } }),
    );
    await client.patch(Widget, key('a'), { status: { size: 1 } }, { subresource: 'status' });
    expect(informer.get(key('a')).status).toEqual({ size: 1 });
    await client.patch(Widget, key('a'), { spec: { replicas: 2 } }, { subresource: 'scale' });
    await informer.resolveDoubts(forEver());
    expect(informer.get(key('a')).spec.size).toBe(2);
    await client.patch(WidgetV2, key('a'), { spec: { size: 3 } });
    await informer.resolveDoubts(forEver());
    expect(informer.get(key('a'))).toMatchObject({ apiVersion: 'example.com/v1', spec: { size: 3 } });
  });

  it('lets go of writes that no watch will show', async (test) => {
    const { cache, client, clock, inform, key, put, lists } = await setUp(test);
    await put('outside');
    inform({ labelSelector: 'in' });
    await cache.start();
    await client.delete(ConfigMap, key('outside'));
    // A hint is left only when the overlay is empty.
    const hint = () => cache.beginTerm({}).then(() => cache.endTerm());
    test.expect(await hint()).toBeUndefined();
    clock.skip(31_000);
    await test.expect.poll(hint).toBeDefined();
    test.expect(lists().at(-1).headers.accept).toContain('PartialObjectMetadataList');
  });
});
