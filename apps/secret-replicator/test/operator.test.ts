import { readFile } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { getHeapSnapshot } from 'node:v8';
import { randomBytes } from 'node:crypto';
import { startOperator } from '@keelson/harness';
import { createLogger, Namespace, Secret } from '@keelson/manager';
import { expect, it, onTestFinished } from 'vitest';
import * as module from '../src/operator.js';

const { GROUP } = module;

async function setUp() {
  const operator = await startOperator(module, { settings: { logger: createLogger({ level: 'silent' }) } });
  onTestFinished(operator.stop);
  const { client, namespace } = operator;
  const source = { namespace, name: 'pull' };
  const join = (name, group = 'web') =>
    client.apply(Namespace, { metadata: { name, labels: group ? { [GROUP]: group } : {} } });
  await Promise.all([join('one'), join('two'), join('other', 'db')]);
  return {
    ...{ operator, client, source, join, settled: operator.settled },
    share: (metadata = {}, word = 'a') =>
      client.create(Secret, {
        metadata: { ...source, annotations: { [GROUP]: 'web' }, ...metadata },
        stringData: { word },
      }),
    /** As `namespace word`, but for the source. */
    copies: async () =>
      (await client.list(Secret, { fieldSelector: 'metadata.name=pull' })).items
        .filter(({ metadata }) => metadata.namespace !== namespace)
        .map(({ metadata, data }) => `${metadata.namespace} ${atob(data.word)}`),
  };
}

it('copies to the group, and follows the source, the namespaces and drift', async () => {
  const { client, source, share, join, copies, settled } = await setUp();
  await share().then(() => settled());
  expect(await copies()).toEqual(['one a', 'two a']);
  await client.patch(Secret, source, { stringData: { word: 'b' } });
  await Promise.all([join('other'), join('one', '')]).then(() => settled());
  expect(await copies()).toEqual(['other b', 'two b']);
  await client.patch(Secret, { ...source, namespace: 'two' }, { stringData: { word: 'drift' } });
  await client.delete(Secret, { ...source, namespace: 'other' }).then(() => settled());
  expect(await copies()).toEqual(['other b', 'two b']);
});

const ENDS = {
  'is deleted': ({ client, source }) => client.delete(Secret, source),
  'loses its annotation': ({ client, source }) => client.patch(Secret, source, { metadata: { annotations: null } }),
  'is replaced by a plain one': ({ client, source }) =>
    client.patch(Secret, source, { metadata: { annotations: null, finalizers: null } }),
  'is deleted by force': ({ client, source }) =>
    client
      .delete(Secret, source)
      .then(() => client.patch(Secret, source, { metadata: { finalizers: null } }))
      .catch(() => {}),
  'has no namespaces left': ({ join }) => Promise.all([join('one', ''), join('two', 'db')]),
};

it.for(Object.keys(ENDS).flatMap((end) => ['up', 'down'].map((state) => [end, state])))(
  'removes the copies of a source that %s while it is %s',
  async ([end, state]) => {
    const world = await setUp();
    await world.share().then(() => world.settled());
    await (state === 'down' ? world.operator.restart(() => ENDS[end](world)) : ENDS[end](world));
    await world.settled();
    expect(await world.copies()).toEqual([]);
    const left = await world.client.find(Secret, world.source);
    if (!end.includes('namespaces')) expect(left?.metadata.finalizers).toBeUndefined();
  },
);

it("never touches a tenant's own Secret, even a forged copy, and goes on elsewhere", async () => {
  const { client, source, share, join, copies, settled } = await setUp();
  const own = (namespace, more) =>
    client.create(Secret, { metadata: { ...source, ...more, namespace }, stringData: { word: 'own' } });
  await own('one');
  await share().then(() => settled({ allowFailures: true }));
  const { labels, annotations } = (await client.get(Secret, { ...source, namespace: 'two' })).metadata;
  await own('other', { labels, annotations });
  await Promise.all([join('other'), join('third'), join('two', '')]).then(() => settled({ allowFailures: true }));
  expect(await copies()).toEqual(['one own', 'other own', 'third a']);
  await client.delete(Secret, source).then(() => settled());
  expect(await copies()).toEqual(['one own', 'other own']);
});

it("does not give one source's copies to its namesake in another namespace", async () => {
  const { client, source, share, copies, settled } = await setUp();
  await share().then(() => settled());
  await share({ namespace: 'other' }, 'thief').then(() => settled({ allowFailures: true }));
  await client.delete(Secret, { ...source, namespace: 'other' }).then(() => settled());
  expect(await copies()).toEqual(['one a', 'two a']);
});

it("holds no unrelated Secret's data", async () => {
  const { operator, client, share } = await setUp();
  const [shared, unrelated] = [randomBytes(24), randomBytes(24)];
  const store = async (name, bytes, more) => {
    const data = { word: bytes.toString('base64') };
    const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify({ data }), ...more };
    await client.create(Secret, { metadata: { namespace: operator.namespace, name, annotations }, data });
  };
  await store('unrelated', unrelated);
  await store('shared', shared, { [GROUP]: 'web' });
  await operator.settled();
  // The last reply can linger in a connection's buffer.
  await share().then(() => operator.settled());
  const heap = await text(getHeapSnapshot());
  expect([shared, unrelated].map((bytes) => heap.includes(bytes.toString('base64')))).toEqual([true, false]);
});

it('takes 40 lines or fewer, which the guide shows', async () => {
  const read = (path) => readFile(new URL(path, import.meta.url), 'utf8');
  const source = await read('../src/operator.ts');
  expect(source.trimEnd().split('\n').length).toBeLessThanOrEqual(40);
  expect(await read('../../../docs/across-namespaces.md')).toContain(source);
});
