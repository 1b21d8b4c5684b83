import { describe, it } from 'vitest';
import { ConfigMap, Secret } from '../../src/index.js';
import { markTransformed } from '../../src/internal.js';
import { connect, Widget } from './setup.js';

describe.concurrent('an object that lacks some of its fields', () => {
  it('is refused by update, and so is any copy of it', async (test) => {
    const { expect } = test;
    const { client, key, namespace } = await connect(test);
    const { data, ...rest } = await client.create(Secret, { metadata: key('a'), stringData: { password: 'a' } });
    const cached = markTransformed(Object.freeze(rest));
    const [metadataOnly] = (await client.list(Secret, { namespace, metadataOnly: true })).items;
    for (const object of [
      cached,
      { ...cached, type: 'Opaque' },
      { ...cached, metadata: { ...cached.metadata, annotations: { a: 'b' } } },
      structuredClone(cached),
      JSON.parse(JSON.stringify(cached)),
      metadataOnly,
    ]) {
      await expect(client.update(Secret, object)).rejects.toThrow(/^cannot update secrets "a".*use patch/);
    }
    expect((await client.get(Secret, key('a'))).data).toEqual(data);
  });

  it('goes to the server without its mark', async (test) => {
    const { expect } = test;
    const warnings = [];
    const { client, key } = await connect(test, { telemetry: { log: { warn: (fields) => warnings.push(fields) } } });
    const { metadata } = markTransformed({ metadata: key('a') });
    const draft = { metadata, spec: { template: { metadata } } };
    for (const write of [
      () => client.create(Widget, draft),
      () => client.apply(Widget, draft),
      () => client.patch(Widget, metadata, draft),
      () => client.patch(Widget, metadata, [{ op: 'replace', path: '/spec', value: draft.spec }]),
    ]) {
      expect(JSON.stringify(await write())).not.toContain('transformed');
    }
    expect(warnings).toEqual([]);
  });
});

describe.concurrent('apply', () => {
  it("removes a key that a Secret's stringData no longer has", async (test) => {
    const { client, key } = await connect(test);
    await client.apply(Secret, { metadata: key('a'), stringData: { kept: 'é', revoked: 'b' } });
    const { data } = await client.apply(Secret, { metadata: key('a'), stringData: { kept: 'é' } });
    test.expect(data).toEqual({ kept: Buffer.from('é').toString('base64') });
  });

  it('stores a string that was cut through an emoji as create does', async (test) => {
    const { client, key, create } = await connect(test);
    const data = { head: 'a😀'.slice(0, 2), tail: '😀b'.slice(1), text: '\\ud83d', both: '\\\ud83d😀' };
    const applied = await client.apply(ConfigMap, { metadata: key('a'), data });
    test.expect(applied.data).toEqual({ head: 'a\ufffd', tail: '\ufffdb', text: '\\ud83d', both: '\\\ufffd😀' });
    test.expect((await create('b', { data })).data).toEqual(applied.data);
  });
});
