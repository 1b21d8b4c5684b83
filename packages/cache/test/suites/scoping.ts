import { ConfigMap, Namespace } from '@keelson/client';
import { describe, it } from 'vitest';
import { labelMatcher } from '../../src/selectors.js';
import { forEver, names, others, plane, record, setUp } from '../setup.js';

describe.concurrent('scoping', () => {
  it('holds what its selectors and namespaces cover', async (test) => {
    const { expect } = test;
    const { cache, inform, namespace, put, key } = await setUp(test);
    const [second, third] = [await plane.createNamespace(), await plane.createNamespace()];
    const labels = { test: namespace };
    await put('a', '1', { labels });
    await put('b');
    await put('c', '1', { labels, namespace: second });
    await put('d', '1', { labels, namespace: third });
    const everywhere = cache.informer(ConfigMap, { labelSelector: labels });
    const two = inform({ namespaces: [second, namespace] });
    const byField = inform({ fieldSelector: 'metadata.name=b' });
    const namespaces = cache.informer(Namespace, { fieldSelector: `metadata.name=${third}` });
    const events = record(everywhere);
    await cache.start();

    expect([everywhere, two, byField].map((each) => names(each.list()).join(''))).toEqual(['acd', 'abc', 'b']);
    expect(namespaces.get({ name: third }).kind).toBe('Namespace');
    expect(names(everywhere.list({ namespace: second }))).toEqual(['c']);
    expect(names(two.list({ labelSelector: '!test' }))).toEqual(['b']);
    expect(() => two.get({ namespace: third, name: 'd' })).toThrow('does not watch the namespace');
    expect(() => two.list({ namespace: third })).toThrow('does not watch the namespace');
    expect(() => two.get({ name: 'a' })).toThrow('no namespace was given');
    await put('a', '1', { labels: { other: 'x' } });
    await expect.poll(() => events.at(-1)).toBe('deleted a');
    expect([everywhere.get(key('a')), everywhere.list({ namespace })]).toEqual([undefined, []]);
  });

  it('judges labels as the server does', async (test) => {
    const { namespace, put } = await setUp(test);
    const sets = [{}, { a: '' }, { a: '1' }, { a: '10', 'x.io/b': 'y' }, { a: 'z' }, { a: '0x10' }, { a: '1.5' }];
    const all = await Promise.all(sets.map((labels, at) => put(`o${at}`, '1', { labels })));
    const selectors = [
      'a',
      '!a',
      'a=',
      'a==1',
      'a != 1',
      'a in (1, z)',
      'a notin (1),x.io/b',
      'a in ()',
      'a>1',
      'a<10',
      'constructor',
    ];
    for (const labelSelector of selectors) {
      const { items } = await others.list(ConfigMap, { namespace, labelSelector });
      test.expect(names(all.filter(labelMatcher(labelSelector))), labelSelector).toEqual(names(items));
    }
  });

  it('shapes objects as asked, and freezes them', async (test) => {
    const { expect } = test;
    const { cache, inform, put, key } = await setUp(test);
    const transform = ({ metadata, data }) => ({ metadata, numbers: [Number(data.value)] });
    const informers = [{}, { managedFields: true }, { metadataOnly: true }, { transform }].map((options) =>
      inform(options),
    );
    await put('listed');
    await cache.start();
    await put('watched');
    for (const name of ['listed', 'watched']) {
      await expect.poll(() => informers.every((each) => each.get(key(name)))).toBe(true);
      const [plain, full, partial, shaped] = informers.map((each) => each.get(key(name)));
      expect(full).toEqual(await others.get(ConfigMap, key(name)));
      const { managedFields, ...metadata } = full.metadata;
      expect(plain).toEqual({ ...full, metadata });
      expect(partial).toEqual({ apiVersion: 'meta.k8s.io/v1', kind: 'PartialObjectMetadata', metadata });
      expect(shaped).toEqual({ metadata: { ...metadata, 'keelson.dev/transformed': true }, numbers: [1] });
      expect([plain, plain.data, managedFields[0].fieldsV1, shaped.numbers].every(Object.isFrozen)).toBe(true);
      await others.update(ConfigMap, plain);
    }
  });

  it('keeps indexes that are added at any time', async (test) => {
    const { expect } = test;
    const { cache, inform, put, remove } = await setUp(test);
    const informer = inform();
    const early = informer.index('words', ({ data }) => data.value.split(' '));
    expect(() => early.get('x')).toThrow('has not synced');
    await Promise.all([put('a', 'x y y'), put('b', 'y')]);
    await cache.start();
    const late = informer.index('length', ({ data }) => data.value.length);
    expect([early.get('y'), late.get(1)].map(names)).toEqual([['a', 'b'], ['b']]);
    await Promise.all([put('a', 'x'), remove('b')]);
    await expect.poll(() => [early.get('x'), early.get('y'), late.get(1)].map(names)).toEqual([['a'], [], ['a']]);
    expect(() => informer.index('words', () => 1)).toThrow('already has an index named "words"');
    early.remove();
    expect(() => early.get('x')).toThrow('has been removed');
  });

  it('shares an informer added while it runs, and stops it with its last use', async (test) => {
    const { expect } = test;
    const { cache, inform, openWatches, stateOf, put, namespace } = await setUp(test);
    await cache.start();
    const uses = [new AbortController(), new AbortController()];
    const [informer, again] = uses.map(({ signal }) => inform({ signal }));
    expect(again).toBe(informer);
    expect(cache.access()).toEqual([{ resource: ConfigMap, verbs: ['list', 'watch'], namespaces: [namespace] }]);
    await informer.whenReady(forEver());
    uses[0].abort();
    await put('a');
    await expect.poll(() => [informer.list().length, openWatches().length]).toEqual([1, 1]);
    uses[1].abort();
    await expect.poll(openWatches).toEqual([]);
    expect([stateOf(informer), cache.access()]).toEqual([undefined, []]);
    expect(() => informer.list()).toThrow('has been stopped');
    const successor = inform();
    await successor.whenReady(forEver());
    expect([successor.name, names(successor.list())]).toEqual(['informer:configmaps', ['a']]);
  });

  it.for([
    [{ namespace: 'a' }, 'unknown option "namespace"'],
    [{ namespaces: [] }, 'one or more namespace names'],
    [{ labelSelector: 'a in b' }, 'is not valid at "a in b"'],
    [{ fieldSelector: 'name' }, 'is not valid at "name"'],
  ])('refuses %j', async ([options, message], test) => {
    const { cache } = await setUp(test, { namespace: 'default' });
    test.expect(() => cache.informer(ConfigMap, options)).toThrow(message);
  });
});
