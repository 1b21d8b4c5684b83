import { inspect } from 'node:util';
import { ConfigMap, defineResource, Secret } from '@keelson/client';
import { describe, it, vi } from 'vitest';
import { z } from 'zod';
import { InvalidObjectError } from '../../src/index.js';
import { customKind, forEver, names, others, plane, record, setUp } from '../setup.js';

const [, Tightened] = customKind('Widget', { spec: z.object({ size: z.number().max(5) }) });
const putWidget = (key, size) => others.apply(Tightened, { metadata: key, spec: { size } });

function unlessBad(object) {
  if (object.data.value === 'bad') throw new Error('no good');
  return object;
}

describe.concurrent('an object that fails its schema', () => {
  it('is shown as it is stored, and fails only the get that asks for it', async (test) => {
    const { expect } = test;
    const { cache, inform, key, namespace, stateOf } = await setUp(test);
    await Promise.all([putWidget(key('good'), 1), putWidget(key('bad'), 7)]);
    const informer = inform({}, Tightened);
    const bySize = informer.index('size', ({ spec }) => spec.size);
    const events = record(informer);
    await cache.start();

    expect(names(informer.list())).toEqual(['bad', 'good']);
    const [bad] = bySize.get(7);
    const reason = informer.whyInvalid(bad);
    expect(reason).toMatch(/^spec.size does not fit the schema: /);
    expect(informer.whyInvalid(informer.get(key('good')))).toBeUndefined();
    expect(() => informer.get(key('bad'))).toThrow(InvalidObjectError);
    expect(() => informer.get(key('bad'))).toThrow(expect.objectContaining({ reason, object: bad }));
    const message = `${namespace}/bad: ${reason}`;
    expect(stateOf(informer)).toMatchObject({ state: 'degraded', reason: 'BadObject', message });

    await putWidget(key('good'), 9);
    await expect.poll(() => [names(bySize.get(9)), bySize.get(1)]).toEqual([['good'], []]);
    await Promise.all([putWidget(key('bad'), 2), others.delete(Tightened, key('good'))]);
    await expect.poll(() => [names(informer.list()), stateOf(informer).state]).toEqual([['bad'], 'running']);
    expect(informer.get(key('bad')).spec.size).toBe(2);
    expect(events.filter((event) => event.endsWith('good'))).toEqual(['added good', 'updated good', 'deleted good']);
  });

  it('is told from a valid one whose spec is checked once, however often it is asked about or relabelled', async (test) => {
    const { expect } = test;
    const { cache, inform, key } = await setUp(test);
    const validate = vi.fn(Tightened.spec['~standard'].validate);
    await putWidget(key('a'), 1);
    const informer = inform({}, { ...Tightened, spec: { '~standard': { version: 1, vendor: 'test', validate } } });
    await cache.start();
    const first = informer.get(key('a'));
    validate.mockClear();

    await others.patch(Tightened, key('a'), { metadata: { labels: { team: 'shop' } } });
    await expect.poll(() => informer.get(key('a'))).not.toBe(first);
    expect([first, informer.get(key('a'))].map((object) => informer.whyInvalid(object))).toEqual([
      undefined,
      undefined,
    ]);
    expect(validate).not.toHaveBeenCalled();
    expect(informer.whyInvalid({ ...first, spec: { size: 7 } })).toMatch(/^spec.size does not fit/);
  });

  it('shows after an own write, like any other', async (test) => {
    const { cache, client, inform, key, proxy } = await setUp(test);
    const informer = inform({}, Tightened);
    await cache.start();
    proxy.holdReply({ watch: true });
    await client.create(Tightened, { metadata: key('bad'), spec: { size: 7 } });
    test.expect(() => informer.get(key('bad'))).toThrow(InvalidObjectError);
  });

  it('does not cost the hand-over its hint', async (test) => {
    const { cache, clock, inform, key } = await setUp(test);
    await putWidget(key('bad'), 7);
    inform({}, Tightened);
    await cache.start();
    await cache.beginTerm({ wonAt: clock.now() });
    test.expect(await cache.endTerm()).toBeDefined();
  });
});

describe.concurrent('an object that is left out', () => {
  it('fails a strict read of its informer, and is no deletion to handlers', async (test) => {
    const { expect } = test;
    const { cache, inform, key, namespace, put, remove } = await setUp(test);
    await Promise.all([put('a'), put('b')]);
    const informer = inform({ transform: unlessBad });
    const events = record(informer);
    await cache.start();
    await put('a', 'bad');
    await expect.poll(() => names(informer.list())).toEqual(['b']);
    await expect(cache.readStrictly(() => informer.list())).rejects.toThrow(`lacks ${namespace}/a`);
    await expect(cache.readStrictly(() => informer.get(key('a')))).rejects.toThrow('no good');
    expect(await cache.readStrictly(() => informer.get(key('b')))).toBeDefined();
    expect(events).toEqual(['added a', 'added b']);
    await remove('a');
    await expect.poll(() => events.slice(2)).toEqual(['deleted a']);
    expect(names(await cache.readStrictly(() => informer.list()))).toEqual(['b']);
  });

  it('fails a strict read of its index, and of no other', async (test) => {
    const { expect } = test;
    const { cache, inform, namespace, put } = await setUp(test);
    await Promise.all([put('a', 'bad'), put('b')]);
    const informer = inform();
    const partial = informer.index('partial', (object) => unlessBad(object).kind);
    const whole = informer.index('whole', ({ kind }) => kind);
    await cache.start();
    expect(names(partial.get('ConfigMap'))).toEqual(['b']);
    await expect(cache.readStrictly(() => partial.get('ConfigMap'))).rejects.toThrow(`lacks ${namespace}/a`);
    expect(names(await cache.readStrictly(() => whole.get('ConfigMap')))).toEqual(['a', 'b']);
  });

  const quote = ({ data }) => {
    throw new RangeError(`cannot use ${atob(data.password)}`);
  };
  it.for([
    ['a transform', (inform) => inform({ transform: quote }, Secret)],
    ['an indexer', (inform) => (inform({}, Secret).index('i', quote), inform({}, Secret))],
    ['a handler', (inform) => (inform({}, Secret).subscribe(({ object }) => quote(object)), inform({}, Secret))],
  ])('withholds what %s throws about a Secret', async ([, declare], test) => {
    const { cache, inform, key, logged, stateOf } = await setUp(test);
    await others.create(Secret, { metadata: key('login'), stringData: { password: 'hunter2' } });
    const informer = declare(inform);
    await cache.start();
    test.expect(stateOf(informer).message).toContain('RangeError, whose message is withheld');
    test.expect(inspect(logged, { depth: 9 })).toContain('bad-objects.ts');
    test.expect(inspect([logged, stateOf(informer)], { depth: 9 })).not.toContain('hunter2');
  });

  it('cannot be written back once a transform has shaped it', async (test) => {
    const { cache, client, inform, key, put } = await setUp(test);
    await put('a');
    const informer = inform({ transform: ({ data: _data, ...rest }) => rest });
    await cache.start();
    await test.expect(client.update(ConfigMap, { ...informer.get(key('a')) })).rejects.toThrow('use patch');
  });
});

describe('a CRD that is older than the code', () => {
  it('is named by the time of the sync, with no further right, until it is replaced', async (test) => {
    const { expect } = test;
    const [crd] = customKind('Gadget');
    const withSpec = (properties) => {
      const openAPIV3Schema = { type: 'object', properties: { spec: { type: 'object', properties } } };
      const versions = [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema } }];
      return { ...crd, spec: { ...crd.spec, versions } };
    };
    await plane.installCrds(withSpec({ size: { type: 'integer' } }));
    const published = () => plane.request('GET', '/openapi/v3/apis/example.com/v1').then(JSON.stringify);
    await expect.poll(published).toContain('Gadget');
    const spec = z.object({ size: z.int().default(1), tags: z.array(z.string()).default([]) });
    const Gadget = defineResource({ group: 'example.com', version: 'v1', kind: 'Gadget', plural: 'gadgets', spec });
    const user = await plane.createUser({
      rules: [{ apiGroups: ['example.com'], resources: ['gadgets'], verbs: ['list', 'watch'] }],
    });
    const { cache, clock, inform, stateOf } = await setUp(test, { user });
    const informer = inform({}, Gadget);
    await cache.start();
    await informer.whenReady(forEver());
    expect(stateOf(informer)).toMatchObject({ state: 'degraded', reason: 'OutdatedCRD' });
    expect(stateOf(informer).message).toContain('lacks the default of spec.size, spec.tags');

    const tags = { type: 'array', items: { type: 'string' }, default: [] };
    await plane.installCrds(withSpec({ size: { type: 'integer', default: 1 }, tags }));
    await expect.poll(() => (clock.skip(1_000), stateOf(informer).state), { timeout: 30_000 }).toBe('running');
  });
});
