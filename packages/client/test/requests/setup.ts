import { startControlPlane, startFaultProxy } from '@keelson/testing';
import { afterAll, beforeAll } from 'vitest';
import { ConfigMap, createClient, defineResource } from '../../src/index.js';

export let plane;
export const Widget = defineResource({ group: 'example.com', version: 'v1', kind: 'Widget', plural: 'widgets' });

/** Its schema is strict, where a Widget's takes anything. */
export const Gadget = defineResource({ group: 'example.com', version: 'v1', kind: 'Gadget', plural: 'gadgets' });

const crdOf = ({ group, kind, plural }, schema, subresources) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${plural}.${group}` },
  spec: {
    group,
    scope: 'Namespaced',
    names: { kind, plural },
    versions: [
      {
        name: 'v1',
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: 'object', ...schema } },
        subresources,
      },
    ],
  },
});
const properties = {
  id: { type: 'string', format: 'uuid' },
  mode: { type: 'string', enum: ['fast'] },
  name: { type: 'string', pattern: '^"$' },
  tags: { type: 'array', items: { type: 'string' }, 'x-kubernetes-list-type': 'set' },
};
const scale = { specReplicasPath: '.spec.size', statusReplicasPath: '.status.size' };
const crds = [
  crdOf(Widget, { 'x-kubernetes-preserve-unknown-fields': true }, { status: {}, scale }),
  crdOf(Gadget, { properties: { spec: { type: 'object', properties } } }),
];

export function useControlPlane() {
  beforeAll(async () => {
    plane = await startControlPlane({ crds });
  });
  afterAll(() => plane?.stop());
}

/** A namespace, and a client behind a fault proxy, for the length of one test. */
export async function connect({ onTestFinished }, { http2, user, ...options } = {}) {
  const [namespace, proxy] = await Promise.all([plane.createNamespace(), startFaultProxy(plane, { http2, user })]);
  const client = createClient({ kubeconfig: proxy.kubeconfig, ...options });
  onTestFinished(async () => {
    client.close();
    await proxy.stop();
  });
  const key = (name) => ({ namespace, name });
  const create = (name, fields, given) => client.create(ConfigMap, { metadata: key(name), ...fields }, given);
  return { namespace, proxy, client, key, create };
}

export const podSpec = ({ image = 'a', password = 'hunter2' } = {}) => ({
  restartPolicy: 'Never',
  containers: [{ name: 'main', image, env: [{ name: 'PASSWORD', value: password }] }],
});

export const failureOf = (request) =>
  request.then(
    () => Promise.reject(new Error('the request succeeded')),
    (error) => error,
  );

export async function take(events, count = Infinity) {
  const taken = [];
  for await (const event of events) if (event.type !== 'BOOKMARK' && taken.push(event) === count) break;
  return taken;
}
