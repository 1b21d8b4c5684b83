import { describe, it } from 'vitest';
import * as api from '../../src/index.js';
import { connect, failureOf, plane, take, Widget } from './setup.js';

const { ConfigMap, Namespace, Pod } = api;

describe.concurrent.for([true, false])('verbs, with http2: %s', (http2) => {
  it('creates, reads, updates, patches and deletes', async (test) => {
    const { expect } = test;
    const { client, key, create, proxy } = await connect(test, { http2 });
    const created = await create('a', { data: { one: 'é😀' } });
    expect(await client.get(ConfigMap, key('a'))).toEqual(created);
    await client.update(ConfigMap, { ...created, data: { one: '1', two: '2' } });
    await client.patch(ConfigMap, key('a'), { data: { one: null } });
    const patched = await client.patch(ConfigMap, key('a'), [{ op: 'add', path: '/data/three', value: '3' }]);
    expect(patched.data).toEqual({ two: '2', three: '3' });
    expect(await client.delete(ConfigMap, key('a'))).toBe(true);
    expect(await client.delete(ConfigMap, key('a'))).toBe(false);
    expect(await client.find(ConfigMap, key('a'))).toBeUndefined();
    expect(new Set(proxy.requests.map(({ connection }) => connection)).size).toBe(1);
  });

  it('gives one object alike by list, watch and get, and takes each back', async (test) => {
    const { expect } = test;
    const { client, key, create, namespace } = await connect(test, { http2 });
    const { resourceVersion } = await client.list(ConfigMap, { namespace });
    const { metadata } = await create('a', { data: { a: '1' } });
    const [listed] = (await client.list(ConfigMap, { namespace })).items;
    const [{ object: watched }] = await take(client.watch(ConfigMap, { namespace, resourceVersion }), 1);
    const got = await client.get(ConfigMap, key('a'));
    expect((await client.list(ConfigMap, { namespace, managedFields: true })).items).toEqual([got]);
    expect(listed.metadata).not.toHaveProperty('managedFields');
    expect(listed).toEqual({ ...got, metadata: { ...got.metadata, managedFields: undefined } });
    expect(watched).toEqual(listed);
    for (const object of [listed, watched, got])
      expect((await client.update(ConfigMap, object)).metadata).toEqual(metadata);
  });

  it('visits the events of a watch in order, until it ends, is aborted or its visitor throws', async (test) => {
    const { expect } = test;
    const { client, create, namespace } = await connect(test, { http2 });
    const { resourceVersion } = await client.list(ConfigMap, { namespace });
    for (const name of 'abc') await create(name);
    await take(client.watch(ConfigMap, { namespace, resourceVersion }), 3);
    async function visit(onEvent, options) {
      const names = [];
      const visitor = ({ object }) => object && names.push(object.metadata.name) && onEvent();
      const watching = client.watchEach(ConfigMap, visitor, { namespace, resourceVersion, ...options });
      return [await watching.catch((error) => error), names.join('')];
    }
    const [abort, enough] = [new AbortController(), new Error('enough')];
    const fail = () => {
      throw enough;
    };
    expect(await visit(() => {}, { durationMs: 2_000 })).toEqual([undefined, 'abc']);
    expect(await visit(() => abort.abort(enough), { signal: abort.signal })).toEqual([enough, 'a']);
    expect(await visit(fail)).toEqual([enough, 'a']);
  });

  it('awaits an async visitor, and fails with it', async (test) => {
    const { expect } = test;
    const { client, create, namespace } = await connect(test, { http2 });
    const { resourceVersion } = await client.list(ConfigMap, { namespace });
    for (const name of 'abc') await create(name);
    const enough = new Error('enough');
    let steps = '';
    async function visit({ metadata: { name } }) {
      steps += `<${name}`;
      await client.get(ConfigMap, { namespace, name });
      steps += '>';
      if (name === 'b') throw enough;
    }
    expect(await failureOf(client.listEach(ConfigMap, visit, { namespace }))).toBe(enough);
    const visitEvent = ({ object }) => object && visit(object);
    expect(await failureOf(client.watchEach(ConfigMap, visitEvent, { namespace, resourceVersion }))).toBe(enough);
    expect(steps).toBe('<a><b><a><b>');
  });

  it('writes at once behind 150 watches, and closes every connection', async (test) => {
    const { expect } = test;
    const { client, create, namespace, proxy } = await connect(test, { http2 });
    const { resourceVersion } = await client.list(Pod, { namespace });
    let open = 0;
    const options = { namespace, resourceVersion, durationMs: 600_000, onOpen: () => open++ };
    const watches = [];
    // In batches: a busy machine cannot finish 150 handshakes within one dial's deadline.
    while (watches.length < 150) {
      watches.push(...Array.from({ length: 15 }, () => failureOf(take(client.watch(Pod, options)))));
      await expect.poll(() => open).toBe(watches.length);
    }
    await create('a');
    expect(proxy.requests.filter(({ watch, open }) => watch && open)).toHaveLength(150);
    client.close();
    for (const error of await Promise.all(watches)) expect(error.name).toBe('AbortError');
    await expect.poll(() => proxy.openConnections).toBe(0);
    await expect(create('b')).rejects.toThrow('the client has been closed');
  });
});

describe.concurrent('verbs', () => {
  it('applies, conflicts with another manager, and forces', async (test) => {
    const { expect } = test;
    const { client, key } = await connect(test, { name: 'mine' });
    const draft = (size) => ({ metadata: { ...key('a'), labels: {}, finalizers: [] }, spec: { size } });
    const first = await client.apply(Widget, draft(1));
    expect(first.metadata.managedFields).toMatchObject([{ manager: 'mine', operation: 'Apply' }]);
    expect(first.metadata.managedFields[0].fieldsV1).not.toHaveProperty('f:metadata');
    expect((await client.apply(Widget, first)).spec).toEqual({ size: 1 });
    const conflict = await failureOf(client.apply(Widget, draft(2), { fieldManager: 'other' }));
    expect(conflict).toBeInstanceOf(api.ConflictError);
    expect(conflict.details.causes).toMatchObject([{ reason: 'FieldManagerConflict', field: '.spec.size' }]);
    expect((await client.apply(Widget, draft(2), { fieldManager: 'other', force: true })).spec.size).toBe(2);
  });

  it('reads and writes subresources', async (test) => {
    const { client, key } = await connect(test);
    const status = { subresource: 'status' };
    const created = await client.create(Widget, { metadata: key('a'), spec: { size: 1 } });
    await client.update(Widget, { ...created, status: { a: 1 } }, status);
    await client.patch(Widget, key('a'), { status: { b: 2 } }, status);
    await client.apply(Widget, { metadata: key('a'), status: { c: 3 } }, status);
    await client.patch(Widget, key('a'), { spec: { replicas: 5 } }, { subresource: 'scale' });
    test.expect(await client.get(Widget, key('a'), { subresource: 'scale' })).toMatchObject({ kind: 'Scale' });
    test.expect(await client.get(Widget, key('a'))).toMatchObject({ spec: { size: 5 }, status: { a: 1, b: 2, c: 3 } });
  });

  it('merges lists in a strategic patch', async (test) => {
    const { client, key, create } = await connect(test);
    await create('a', { metadata: { ...key('a'), finalizers: ['a.io/a'] } });
    const { metadata } = await client.patch(
      ConfigMap,
      key('a'),
      { metadata: { finalizers: ['a.io/b'] } },
      { strategic: true },
    );
    test.expect(metadata.finalizers.sort()).toEqual(['a.io/a', 'a.io/b']);
  });

  it('honours dry runs and preconditions', async (test) => {
    const { expect } = test;
    const { client, key, create } = await connect(test);
    await create('a', {}, { dryRun: true });
    await create('a');
    await client.delete(ConfigMap, key('a'), { dryRun: true });
    await expect(client.delete(ConfigMap, key('a'), { preconditions: { uid: 'x' } })).rejects.toThrow(
      api.ConflictError,
    );
    await client.delete(ConfigMap, key('a'), { propagationPolicy: 'Orphan' });
    expect((await client.get(ConfigMap, key('a'))).metadata.finalizers).toEqual(['orphan']);
  });

  it('lists in pages, by selector, as metadata, and across the cluster', async (test) => {
    const { expect } = test;
    const { client, key, create, namespace, proxy } = await connect(test);
    for (const name of 'abcde') await create(name, { metadata: { ...key(name), labels: { name } }, data: { name } });
    const list = async (options) => (await client.list(ConfigMap, { namespace, ...options })).items;
    const names = async (options) => (await list(options)).map(({ metadata }) => metadata.name).join('');
    expect(await names({ pageSize: 2 })).toBe('abcde');
    expect(proxy.requests.filter(({ path }) => path.includes('continue='))).toHaveLength(2);
    expect(await names({ labelSelector: 'name in (a,b)', fieldSelector: 'metadata.name!=a' })).toBe('b');
    expect(await list({ labelSelector: { name: 'c' }, metadataOnly: true })).toEqual([
      { kind: 'PartialObjectMetadata', apiVersion: 'meta.k8s.io/v1', metadata: expect.objectContaining(key('c')) },
    ]);
    expect(await list({ labelSelector: { name: 'z' }, metadataOnly: true })).toEqual([]);
    expect((await client.list(Namespace, { fieldSelector: `metadata.name=${namespace}` })).items).toHaveLength(1);
  });

  it("throws typed errors that keep the server's words", async (test) => {
    const { expect } = test;
    const { client, key, create, namespace } = await connect(test);
    const Missing = api.defineResource({ group: 'example.com', version: 'v1', kind: 'Gap', plural: 'gaps' });
    using nobody = api.createClient({ kubeconfig: (await plane.createUser()).kubeconfig });
    const stale = await create('a');
    await client.patch(ConfigMap, key('a'), { data: { a: '1' } });
    for (const [request, type, message] of [
      [
        () => client.get(ConfigMap, key('b')),
        api.NotFoundError,
        `cannot get configmaps "b" in "${namespace}": configmaps "b" not found`,
      ],
      [() => create('a'), api.AlreadyExistsError, 'already exists'],
      [() => client.update(ConfigMap, stale), api.ConflictError, 'the object has been modified'],
      [() => nobody.list(ConfigMap), api.ForbiddenError, 'cannot list resource "configmaps"'],
      [() => client.find(Missing, key('a')), api.ResourceNotServedError, 'is its CRD installed?'],
      [() => create('UPPER'), api.ApiError, 'RFC 1123'],
      [() => create('big', { data: { a: 'x'.repeat(4 << 20) } }), api.ApiError, 'too large'],
    ]) {
      const error = await failureOf(request());
      expect([error.constructor, error.message]).toEqual([type, expect.stringContaining(message)]);
      expect([api.wasRefused(error), api.isOutage(error)]).toEqual([true, false]);
    }
    expect(await Promise.all([Widget, Pod, Missing].map((kind) => client.serves(kind)))).toEqual([true, true, false]);
  });

  it('logs a warning once', async (test) => {
    const warnings = [];
    const { create } = await connect(test, { telemetry: { log: { warn: ({ warning }) => warnings.push(warning) } } });
    for (const name of 'ab') await create(name, { one: 1, two: 2 });
    test.expect(warnings).toEqual(['unknown field "one"', 'unknown field "two"']);
  });

  it('leaves managed fields out of a reply for whoever asks, writer or observer', async (test) => {
    const { expect } = test;
    const { client, key, create } = await connect(test);
    let outcome;
    client.observeWrites(() => (given) => (outcome = given));
    const lean = await create('a', { data: { 'a.b': ']' } }, { managedFields: false });
    const { metadata, ...rest } = await client.get(ConfigMap, key('a'));
    const { managedFields, ...kept } = metadata;
    expect(managedFields).toHaveLength(1);
    expect(lean).toStrictEqual({ ...rest, metadata: kept });
    expect(outcome.read()).toStrictEqual({ ...rest, metadata });
    expect(outcome.read({ managedFields: false })).toStrictEqual(lean);
  });

  it('tells observers the outcome of each write, and lets a guard keep one back', async (test) => {
    const { expect } = test;
    const { client, key, create, proxy } = await connect(test);
    const outcomes = [];
    client.observeWrites(
      ({ verb }) =>
        ({ type }) =>
          outcomes.push(`${verb} ${type}`),
    );
    await create('a', {}, { dryRun: true });
    await create('a', { metadata: { ...key('a'), finalizers: ['a.io/a'] } });
    await client.delete(ConfigMap, key('a'));
    await client.patch(ConfigMap, key('a'), { metadata: { finalizers: null } });
    proxy.dropReply({ times: 1 });
    await failureOf(create('b'));
    const veto = new Error('no');
    const guarded = client.derive({
      guard() {
        throw veto;
      },
    });
    expect(await failureOf(guarded.delete(ConfigMap, key('b')))).toBe(veto);
    expect(await guarded.find(ConfigMap, key('b'))).toBeDefined();
    expect(outcomes).toEqual(['create stored', 'delete stored', 'patch deleted', 'create unknown', 'delete refused']);
  });
});
