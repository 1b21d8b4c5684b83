import { readFile, writeFile } from 'node:fs/promises';
import { describe, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { ConfigMap, ConnectionError, createClient, defineResource } from '../../src/index.js';
import { connect, failureOf, Gadget, plane, take } from './setup.js';

const PodMetrics = defineResource({ group: 'metrics.k8s.io', version: 'v1beta1', kind: 'PodMetrics', plural: 'pods' });

function recordWarnings() {
  const warnings = [];
  return { warnings, telemetry: { log: { warn: ({ warning }) => warnings.push(warning) } } };
}

describe.concurrent('an aggregated API', () => {
  const item = (resourceVersion) => ({ metadata: { name: 'a', resourceVersion }, window: '15s' });
  const typed = (object) => ({ apiVersion: PodMetrics.apiVersion, kind: 'PodMetrics', ...object });

  it.for([undefined, 'b64:Zm9v'])('is listed and watched with the resource version %s', async (version, test) => {
    const { client, proxy } = await connect(test);
    const list = { kind: 'PodMetricsList', metadata: { resourceVersion: version }, items: [item(version)] };
    const event = { type: 'ADDED', object: typed(item(version)) };
    proxy.inject({ watch: false }, { status: 200, body: list });
    proxy.inject({ watch: true }, { status: 200, body: event });
    test.expect(await client.list(PodMetrics)).toEqual({ items: [event.object], resourceVersion: version ?? '' });
    test.expect(await take(client.watch(PodMetrics))).toEqual([event]);
  });

  it('is read with metadataOnly though it has only whole objects', async (test) => {
    const { client, proxy } = await connect(test);
    const takesPlainJson = ({ headers }) => String(headers.accept).split(',').includes('application/json');
    proxy.inject((request) => !takesPlainJson(request), { status: 406 });
    proxy.inject({ watch: false }, { status: 200, body: { kind: 'PodMetricsList', metadata: {}, items: [item('1')] } });
    proxy.inject({ watch: true }, { status: 200, body: { type: 'ADDED', object: typed(item('1')) } });
    const object = { apiVersion: 'meta.k8s.io/v1', kind: 'PartialObjectMetadata', metadata: item('1').metadata };
    test.expect((await client.list(PodMetrics, { metadataOnly: true })).items).toEqual([object]);
    test.expect(await take(client.watch(PodMetrics, { metadataOnly: true }))).toEqual([{ type: 'ADDED', object }]);
  });
});

describe.concurrent('warnings', () => {
  it('do not fail a write that draws over 128 of them, and keep their text', async (test) => {
    const { warnings, telemetry } = recordWarnings();
    const { key } = await connect(test);
    using client = createClient({ kubeconfig: plane.kubeconfig, telemetry });
    const fields = Array.from({ length: 150 }, (_, at) => `é${at}`);
    await client.create(Gadget, { metadata: key('a'), spec: Object.fromEntries(fields.map((name) => [name, 1])) });
    test.expect(warnings.toSorted()).toEqual(fields.map((name) => `unknown field "spec.${name}"`).sort());
  });

  it('may take more than 16 KiB over HTTP/1.1', async (test) => {
    const { warnings, telemetry } = recordWarnings();
    const { create, proxy } = await connect(test, { http2: false, telemetry });
    const texts = Array.from({ length: 1_000 }, (_, at) => `warning ${at}`);
    const headers = { warning: texts.map((text) => `299 - "${text}"`) };
    proxy.inject({}, { status: 201, headers, body: { kind: 'ConfigMap', metadata: { name: 'a' } } });
    await create('a');
    test.expect(warnings).toEqual(texts);
  });
});

describe.concurrent.for([true, false])('a large list, with http2: %s', (http2) => {
  async function connectToLargeList(test) {
    const connection = await connect(test, { http2 });
    const data = { text: 'compressible '.repeat(40_000) };
    await Promise.all([...'abcd'].map((name) => connection.create(name, { data })));
    return { ...connection, data };
  }

  it('comes compressed, unless the kubeconfig says otherwise', async (test) => {
    const { client, namespace, proxy, data } = await connectToLargeList(test);
    const config = parse(await readFile(proxy.kubeconfig, 'utf8'));
    config.clusters[0].cluster['disable-compression'] = true;
    await writeFile(`${proxy.kubeconfig}.plain`, stringify(config));
    using plain = createClient({ kubeconfig: `${proxy.kubeconfig}.plain` });
    // A twentieth of the list's size.
    proxy.reset({ method: 'GET' }, { afterBytes: 100_000 });
    const { items } = await client.list(ConfigMap, { namespace });
    test.expect(items.map((item) => item.data)).toEqual(Array(4).fill(data));
    await test.expect(plain.list(ConfigMap, { namespace })).rejects.toThrow(ConnectionError);
  });

  it('is not taken for whole when it is cut short', async (test) => {
    const { client, namespace, proxy } = await connectToLargeList(test);
    proxy.reset({ method: 'GET' }, { afterBytes: 2_000 });
    await test.expect(client.list(ConfigMap, { namespace })).rejects.toThrow(ConnectionError);
  });

  it('can be left half-way', async (test) => {
    const { client, key, namespace } = await connectToLargeList(test);
    const [abort, enough] = [new AbortController(), new Error('enough')];
    const listing = client.listEach(ConfigMap, () => abort.abort(enough), { namespace, signal: abort.signal });
    test.expect(await failureOf(listing)).toBe(enough);
    test.expect(await client.delete(ConfigMap, key('a'))).toBe(true);
  });
});
