import { inspect } from 'node:util';
import { describe, it } from 'vitest';
import * as api from '../../src/index.js';
import { connect, failureOf, Gadget, podSpec, Widget } from './setup.js';

const { ConfigMap, isOutage, Job, Lease, Pod, Secret, wasRefused } = api;
const shown = (error) => inspect(error, { depth: null, maxStringLength: null });

describe.concurrent("the server's refusal", () => {
  it("of a Job's new image keeps the field and the reason, and not the password in its env", async (test) => {
    const { client, key } = await connect(test);
    const job = (image) => ({ metadata: key('a'), spec: { template: { spec: podSpec({ image }) } } });
    await client.apply(Job, job('old'));
    const error = await failureOf(client.apply(Job, job('new')));
    const message = 'Invalid value: [redacted]: field is immutable';
    test.expect(error.message).toContain(`Job.batch "a" is invalid: spec.template: ${message}`);
    test.expect(error.details.causes).toEqual([{ field: 'spec.template', reason: 'FieldValueInvalid', message }]);
    test.expect(shown(error)).not.toContain('hunter');
  });

  it('quotes no value in any of its other forms', async (test) => {
    const { client, key, create } = await connect(test);
    const metadata = key('a');
    await Promise.all([create('a', { data: { a: 'hunter2' } }), client.create(Pod, { metadata, spec: podSpec() })]);
    const nameless = { spec: { containers: [{ args: ['hunter2'] }] } };
    for (const [request, kept] of [
      [
        () => client.patch(Pod, metadata, { spec: podSpec({ password: 'hunter3' }) }, { strategic: true }),
        'pod updates may not change fields',
      ],
      [() => client.patch(Pod, metadata, nameless, { strategic: true }), 'merge key: name'],
      [() => client.patch(ConfigMap, metadata, { data: { b: 7 } }), 'cannot unmarshal number'],
      [() => client.patch(Widget, metadata, { kind: null }), "'Kind' is missing"],
      [() => client.apply(ConfigMap, { metadata, data: 'hunter2\nhunter3' }), '.data: expected map'],
      [
        () => client.apply(ConfigMap, { metadata, data: { a: ['hunter2'], b: ['hunter3'] } }),
        /data\.[ab].*\n.*data\.[ab]/,
      ],
      [() => client.create(Lease, { metadata, spec: { renewTime: 'hunter2' } }), 'RFC 3339'],
    ]) {
      await client.apply(Widget, { metadata, spec: { password: 'hunter2' } });
      const error = await failureOf(request());
      test.expect(error.message).toMatch(kept);
      test.expect(shown(error)).not.toContain('hunter');
    }
  });

  it("quotes no value that fails a CRD's schema, and keeps each rule", async (test) => {
    const { client, key } = await connect(test);
    const spec = { id: 'hunter1', mode: 'hunter2', name: 'hunter3": \\', tags: ['hunter4', 'hunter4'] };
    const error = await failureOf(client.create(Gadget, { metadata: key('a'), spec }));
    for (const rule of ['of type uuid', 'supported values: "fast"', `should match '^"$'`, 'spec.tags[1]: Duplicate']) {
      test.expect(error.message).toContain(rule);
    }
    test.expect(shown(error)).not.toContain('hunter');
  });

  it.for([1_700_000, 2_500_000])('of an object of %i bytes is final, and no outage', async (bytes, test) => {
    const { client, key } = await connect(test);
    const outcomes = [];
    client.observeWrites(() => (outcome) => outcomes.push(outcome.type));
    const error = await failureOf(client.create(Widget, { metadata: key('a'), spec: { text: 'x'.repeat(bytes) } }));
    test.expect(error).toMatchObject({ code: 500, reason: 'RequestEntityTooLarge' });
    test.expect([isOutage(error), wasRefused(error), outcomes]).toEqual([false, true, ['refused']]);
  });

  it.for([
    ['etcdserver: leader changed', true],
    ['Internal error occurred: etcdserver: request timed out', true],
    ['rpc error: code = Unavailable desc = error reading from server: EOF', true],
    ['etcdserver: request is too large', false],
    ['failed to create typed patch object: .data.a: expected string, got &{etcdserver: a}', false],
  ])('"%s" is an outage or not, whatever the kind', async ([message, outage], test) => {
    const { client, key, proxy } = await connect(test);
    proxy.inject({}, { status: 500, body: { kind: 'Status', message } });
    for (const resource of [ConfigMap, Secret]) {
      test.expect(isOutage(await failureOf(client.create(resource, { metadata: key('a') })))).toBe(outage);
    }
  });
});
