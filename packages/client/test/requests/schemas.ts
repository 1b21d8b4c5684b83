import { describe, it } from 'vitest';
import { z } from 'zod';
import { CustomResourceDefinition, defineResource, Deployment } from '../../src/index.js';
import { missingFields } from '../../src/internal.js';
import { connect, plane } from './setup.js';

const object = (properties, more) => ({ type: 'object', properties, ...more });
const string = { type: 'string' };
const open = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };

/** Installs a CRD in a group of its own, and waits until the server publishes it. */
async function install(test, group, properties) {
  const { client } = await connect(test);
  const names = { kind: 'Claim', plural: 'claims' };
  const versions = [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: object(properties) } }];
  await client.create(CustomResourceDefinition, {
    metadata: { name: `claims.${group}` },
    spec: { group, scope: 'Namespaced', names, versions },
  });
  await test.expect.poll(() => plane.kubectl(['get', '--raw', `/openapi/v3/apis/${group}/v1`])).toContain('Claim');
  return (schemas) => gapsOf(client, defineResource({ group, version: 'v1', ...names, ...schemas }));
}

const gapsOf = async (client, resource) =>
  (await missingFields(client, resource)).map(({ path, lacks }) => `${path} ${lacks}`);

describe.concurrent('the fields that an installed CRD lacks', () => {
  it('are those that it prunes or does not default, at any depth', async (test) => {
    const gaps = await install(test, 'old.example.com', {
      spec: object({
        tags: { type: 'array', items: string },
        items: { type: 'array', items: object({ id: string }) },
        zones: { type: 'object', additionalProperties: object({ id: string }) },
        closed: { type: 'object' },
        free: open,
      }),
      status: object({ phase: string }),
    });
    const entry = z.object({ id: z.string(), name: z.string() });
    const spec = z.object({
      team: z.object({ name: z.string() }).optional(),
      tags: z.array(z.string()).default([]),
      items: z.array(entry).nullable(),
      zones: z.record(z.string(), entry),
      closed: z.record(z.string(), z.string()),
      free: z.object({ kept: z.string(), size: z.number().default(1) }),
    });
    const status = z.object({ phase: z.string().default('New'), address: z.string() });
    test
      .expect(await gaps({ spec, status }))
      .toEqual([
        'spec.team field',
        'spec.tags default',
        'spec.items[].name field',
        'spec.zones.*.name field',
        'spec.closed.* field',
        'spec.free.size default',
        'status.address field',
      ]);
  });

  it('are none where it keeps them in another form', async (test) => {
    const gaps = await install(test, 'same.example.com', {
      spec: object({
        port: { 'x-kubernetes-int-or-string': true, anyOf: [{ type: 'integer' }, string] },
        size: { type: 'integer', default: 0 },
        labels: { type: 'object', additionalProperties: string },
        tree: open,
        template: object({ spec: open }, { 'x-kubernetes-embedded-resource': true }),
      }),
    });
    const tree = z.object({ children: z.lazy(() => z.array(tree)), payload: z.custom() });
    const spec = z.looseObject({
      port: z.union([z.int(), z.string()]),
      size: z.int().default(0),
      labels: z.object({ app: z.string() }),
      tree,
      template: z.object({ kind: z.string(), metadata: z.object({ name: z.string() }) }),
    });
    test.expect(await gaps({ spec })).toEqual([]);
  });

  it("are found through a built-in kind's references", async (test) => {
    const { client } = await connect(test);
    const containers = z.array(z.object({ image: z.string(), colour: z.string() }));
    const spec = z.object({ replicas: z.int().default(1), template: z.object({ spec: z.object({ containers }) }) });
    test
      .expect(await gapsOf(client, { ...Deployment, spec }))
      .toEqual(['spec.template.spec.containers[].colour field']);
  });

  it('are none for a kind that is not published, or a schema that cannot describe itself', async (test) => {
    const { client } = await connect(test);
    const kind = { version: 'v1', kind: 'Gap', plural: 'gaps', spec: z.object({ team: z.string() }) };
    for (const group of ['example.com', 'absent.example.com']) {
      test.expect(await gapsOf(client, defineResource({ group, ...kind }))).toEqual([]);
    }
    const spec = { '~standard': { validate: (value) => ({ value }) } };
    test.expect(await gapsOf(client, { ...Deployment, spec })).toEqual([]);
  });
});
