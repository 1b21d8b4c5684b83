import { startControlPlane, startFaultProxy } from '@keelson/testing';
import { afterAll, beforeAll } from 'vitest';
import { ConfigMap, createClient, defineResource } from '../../src/index.js';

export let plane;
export const Widget = defineResource({ group: 'example.com', version: 'v1', kind: 'Widget', plural: 'widgets' });

const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
const subresources = { status: {}, scale: { specReplicasPath: '.spec.size', statusReplicasPath: '.status.size' } };
const crd = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'widgets.example.com' },
  spec: {
    group: 'example.com',
    scope: 'Namespaced',
    names: { kind: 'Widget', plural: 'widgets' },
    versions: [{ name: 'v1', served: true, storage: true, schema, subresources }],
  },
};

export function useControlPlane() {
  beforeAll(async () => {
    plane = await startControlPlane({ crds: [crd] });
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
