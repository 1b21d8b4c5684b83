import { inspect } from 'node:util';
import { describe, it } from 'vitest';
import { ConfigMap, InvalidReplyError, NotFoundError, Secret } from '../../src/index.js';
import { connect, failureOf, plane, take, Widget } from './setup.js';

const shown = (error) => inspect(error, { depth: null });

describe.concurrent('what is sent', () => {
  it('keeps names and selectors from changing the path or query', async (test) => {
    const { expect } = test;
    const { client, key, namespace, proxy } = await connect(test);
    for (const bad of ['', '.', '..', '../secrets/a', 'a/status', 'a%2Fb', '\ud800']) {
      await expect(client.delete(ConfigMap, key(bad))).rejects.toThrow('is not a valid name');
      await expect(client.list(ConfigMap, { namespace: bad })).rejects.toThrow('is not a valid namespace');
    }
    await expect(client.delete(ConfigMap, { namespace })).rejects.toThrow('no name was given');
    await expect(client.get(ConfigMap, { name: 'a' })).rejects.toThrow('no namespace was given');
    await expect(client.list(ConfigMap, { labelSelector: { a: 'b,c=d' } })).rejects.toThrow('not a valid label');
    expect(proxy.requests).toEqual([]);

    for (const name of ['a?watch=1', 'a#b', 'a b\r\nx: y', 'é']) {
      const error = await failureOf(client.get(ConfigMap, key(name)));
      expect([error.constructor, error.details.name]).toEqual([NotFoundError, name]);
    }
    await client.list(ConfigMap, { namespace, fieldSelector: 'metadata.name=a&watch' });
    const query = new URL(proxy.requests.at(-1).path, proxy.url).searchParams;
    expect(Object.fromEntries(query)).toEqual({ limit: '2000', fieldSelector: 'metadata.name=a&watch' });
  });

  it('applies text that YAML would refuse or alter', async (test) => {
    const { client, key } = await connect(test);
    const characters = [...'\u0000\u001b\t\u007f\u0085\u0090\u00a0\u2028\u2029\ufeff\ufffd\ufffe\uffff😀/\\"#'];
    const data = Object.fromEntries(characters.map((character, at) => [`k${at}`, `a ${character} b`]));
    test.expect((await client.apply(ConfigMap, { metadata: key('a'), data })).data).toEqual(data);
  });

  it('never writes back an integer beyond 2^53', async (test) => {
    const { expect } = test;
    const { client, key, namespace } = await connect(test);
    const input = `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"a"},"spec":{"id":9007199254740993}}`;
    await plane.kubectl(['create', '--raw', `/apis/example.com/v1/namespaces/${namespace}/widgets`, '-f', '-'], {
      input,
    });
    const widget = await client.get(Widget, key('a'));
    await expect(client.update(Widget, widget)).rejects.toThrow('the field "id" holds an integer beyond 2^53');
    await expect(client.apply(Widget, widget)).rejects.toThrow(RangeError);
    await client.patch(Widget, key('a'), { spec: { safe: Number.MAX_SAFE_INTEGER, text: ':9007199254740995' } });
    const stored = await plane.kubectl(['get', '--raw', `/apis/example.com/v1/namespaces/${namespace}/widgets/a`]);
    expect(stored).toContain('"id":9007199254740993');
  });

  it.for([0, NaN, Infinity, '5s'])('refuses the deadline %s', async (timeoutMs, test) => {
    const { client, key } = await connect(test);
    await test.expect(client.get(ConfigMap, key('a'), { timeoutMs })).rejects.toThrow('timeoutMs must be a number');
  });
});

describe.concurrent('what comes back', () => {
  it('keeps Secret data and the token out of errors', async (test) => {
    const { expect } = test;
    const { client, key, proxy } = await connect(test);
    const data = { password: btoa('hunter2-hunter2') };
    const tls = { type: 'kubernetes.io/tls', data };
    await client.create(Secret, { metadata: key('a'), data });
    const errors = [
      await failureOf(client.patch(Secret, key('a'), { data: { other: 7 } })),
      await failureOf(client.create(Secret, { metadata: key('b'), ...tls })),
      await failureOf(client.apply(Secret, { metadata: key('b'), stringData: { password: ['hunter2'] } })),
    ];
    expect(errors[1].message).toContain('data[tls.crt]');
    proxy.inject({ times: 1 }, { status: 200, body: `{"data":{"password":hunter2}}` });
    proxy.inject({ times: 1 }, { status: 400, body: `bad header: Bearer ${plane.token}` });
    for (let turn = 0; turn < 2; turn++) errors.push(await failureOf(client.get(Secret, key('a'))));
    for (const secret of ['hunter2', data.password, plane.token]) expect(shown(errors)).not.toContain(secret);
    expect(shown(client)).not.toContain(plane.token);
  });

  it("names a proxy's page of HTML without quoting it", async (test) => {
    const { expect } = test;
    const { client, key, create, proxy } = await connect(test);
    const page = { headers: { 'content-type': 'text/html' }, body: '<html>Sign in</html>' };
    const requests = [
      () => client.get(ConfigMap, key('a')),
      () => client.list(ConfigMap),
      () => take(client.watch(ConfigMap)),
      () => create('a'),
    ];
    for (const [status, message] of [
      [200, 'the reply is not JSON'],
      [404, 'HTTP 404: the reply is text/html'],
      [502, 'HTTP 502: the reply is text/html'],
    ]) {
      const fault = proxy.inject({}, { status, ...page });
      for (const request of requests) {
        const error = await failureOf(request());
        expect(error.message).toMatch(new RegExp(`^cannot \\w+ configmaps.*: ${message}`));
        expect(shown(error)).not.toContain('Sign in');
      }
      fault.clear();
    }
  });

  it.for([
    '{"kind":"ConfigMap","metadata":{"name":"a","resourceVersion":"5"}}',
    '{"kind":"ConfigMapList","metadata":{"resourceVersion":"5"},"item\\u0073":[{"metadata":{"name":"a"}}]}',
    '{"status":"ok"}',
  ])('does not read %s as an empty list', async (body, test) => {
    const { client, proxy } = await connect(test);
    proxy.inject({}, { status: 200, body });
    await test.expect(client.list(ConfigMap)).rejects.toThrow('the reply is not a list');
  });

  it('refuses an object over 16 MiB, and goes on', async (test) => {
    const { expect } = test;
    const { client, key, create, proxy } = await connect(test);
    const object = JSON.stringify({ kind: 'ConfigMap', metadata: key('a'), data: { a: 'x'.repeat(16 << 20) } });
    for (const [body, request] of [
      [object, () => client.get(ConfigMap, key('a'))],
      [`{"items":[${object}]}`, () => client.list(ConfigMap)],
      [`{"type":"ADDED","object":${object}}`, () => take(client.watch(ConfigMap))],
    ]) {
      proxy.inject({ times: 1 }, { status: 200, body });
      const error = await failureOf(request());
      expect([error.constructor, error.reason]).toEqual([InvalidReplyError, 'ObjectTooLarge']);
    }
    await create('a');
  });
});
