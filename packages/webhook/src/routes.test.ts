import { ConfigMap, createClient, defineResource, Secret } from '@keelson/client';
import { expect, it } from 'vitest';
import { createWebhookServer, deny } from './index.js';

const kind = { group: 'ipam.example.com', kind: 'IPPool', plural: 'ippools' };
const [V1, V2, V3] = ['v1', 'v2', 'v3'].map((version) => defineResource({ ...kind, version }));
const create = (certificates?) => createWebhookServer({ name: 'ipam', client: createClient(), certificates });
const admit = () => {};
const same = { toHub: (object) => object, fromHub: (object) => object };

it('declares routes with the usual paths and defaults', () => {
  const server = create();
  server.validate(V1, admit);
  server.mutate(ConfigMap, admit, { operations: ['CREATE'], failurePolicy: 'Ignore', timeoutSeconds: 3 });
  server.convert(V2, V1, same);
  server.convert(V2, V3, same);
  expect(server.routes()).toEqual([
    {
      type: 'validating',
      name: 'ippools.v1.ipam.example.com',
      path: '/validate-ipam-example-com-v1-ippool',
      resource: V1,
      operations: ['CREATE', 'UPDATE'],
      failurePolicy: 'Fail',
      sideEffects: 'None',
      timeoutSeconds: 10,
    },
    expect.objectContaining({
      name: 'configmaps.v1.core',
      path: '/mutate--v1-configmap',
      operations: ['CREATE'],
      failurePolicy: 'Ignore',
      timeoutSeconds: 3,
    }),
    { type: 'conversion', path: '/convert-ipam-example-com-ippool', versions: [V2, V1, V3] },
  ]);
});

it('asks for rights only by name, and only for what its routes need', () => {
  const [server, mounted] = [create(), create({ directory: 'certs' })];
  expect(server.access()).toEqual([]);
  for (const each of [server, mounted]) each.validate(V1, admit);
  expect(mounted.access()).toEqual([]);
  expect(server.access()).toMatchObject([
    { resource: Secret, names: ['ipam-webhook-certificates'], namespaces: 'own' },
    { resource: { plural: 'validatingwebhookconfigurations' }, verbs: ['get', 'patch'], names: ['ipam'] },
  ]);
});

it.each([
  [(server) => server.validate(V1, admit), /path \/validate-ipam-example-com-v1-ippool is taken/],
  [(server) => server.validate(V1, admit, { path: '/other' }), /name ippools.v1.ipam.example.com is taken/],
  [(server) => server.validate(V2, admit, { timeoutSeconds: 31 }), /from 1 to 30/],
  [(server) => server.validate(V2, admit, { path: 'a?b' }), /path must be/],
  [(server) => server.validate(V2, admit, { name: 'short' }), /three parts/],
  [(server) => server.validate(V2), /handler must be a function/],
  [(server) => server.mutate(V1, admit, { operations: ['DELETE'] }), /some of CREATE, UPDATE,/],
  [(server) => server.convert(V2, V1, same), /already has a conversion for v1/],
  [(server) => server.convert(V1, V3, same), /the hub of IPPool is v2/],
  [(server) => server.convert(V2, ConfigMap, same), /two versions of one kind/],
  [() => deny('no', { code: 200 }), /from 400 to 599/],
  [() => create({ directory: 'certs', hosts: [] }), /unknown option "hosts"/],
  [() => create({ hosts: ['https://example.com'] }), /without scheme or port/],
  [() => create({ validityMs: 60_000, pollIntervalMs: 5_000 }), /leave time for rotation/],
  [() => createWebhookServer({ name: 'ipam' }), /give a client/],
])('refuses a mistaken declaration at once (%#)', (declare, message) => {
  const server = create();
  server.validate(V1, admit);
  server.convert(V2, V1, same);
  expect(() => declare(server)).toThrow(message);
});
