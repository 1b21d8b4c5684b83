// The generated configurations call a Service that does not exist here, which is what an operator that is down looks like.
import { createClient, CustomResourceDefinition, Ingress, Lease, Pod } from '@keelson/client';
import { createLogger, createManager, defineResource, Secret } from '@keelson/manager';
import { generateManifests } from '@keelson/manifests';
import { startControlPlane } from '@keelson/testing';
import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import { z } from 'zod';

const pool = { group: 'example.com', kind: 'Pool', plural: 'pools', spec: z.object({}) };
const V1 = defineResource({ ...pool, version: 'v1', storage: true });
const V2 = defineResource({ ...pool, version: 'v2' });
const Seat = defineResource({ ...pool, kind: 'Seat', plural: 'seats', version: 'v1' });
const FINALIZER = 'example.com/free';
const seat = { namespace: 'default', name: 'a' };

let plane, admin, operator;
beforeAll(async () => {
  const manager = createManager({ name: 'desk', logger: createLogger({ level: 'silent' }) });
  for (const kind of [Pod, Lease, Ingress, Seat, CustomResourceDefinition]) manager.webhooks.validate(kind, () => {});
  manager.webhooks.mutate(Seat, () => {});
  manager.webhooks.validate(Secret, () => {}, { systemNamespaces: true });
  manager.webhooks.convert(V2, V1, { toHub: () => ({}), fromHub: () => ({}) });
  manager.controller(Seat, { reconcile() {}, finalizer: { name: FINALIZER, cleanup() {} } });
  const { objects } = generateManifests(manager.declarations(), { image: 'desk:1', crds: [V1, V2, Seat] });
  const isConfiguration = ({ kind }) => kind.endsWith('WebhookConfiguration');

  plane = await startControlPlane();
  await plane.apply(...objects.filter((object) => !isConfiguration(object)));
  admin = createClient({ kubeconfig: plane.kubeconfig });
  operator = createClient({
    kubeconfig: await plane.kubeconfigFor({ namespace: 'desk-system', serviceAccount: 'desk' }),
  });
  await vi.waitFor(() => admin.create(Seat, { metadata: { ...seat, finalizers: [FINALIZER] }, spec: {} }), 30_000);
  await admin.delete(Seat, seat);
  await plane.apply(...objects.filter(isConfiguration));
  await vi.waitUntil(async () => (await attempt(admin, Pod, 'default')) === 'called', 30_000);
});
afterAll(() => [admin?.close(), operator?.close(), plane?.stop()].at(-1));

const outcome = (request) =>
  request.then(
    () => 'skipped',
    ({ message }) => (message.includes('failed calling webhook') ? 'called' : message),
  );
const SPECS = {
  Pod: { containers: [{ name: 'a', image: 'a' }] },
  Ingress: { defaultBackend: { service: { name: 'a', port: { number: 1 } } } },
};
const attempt = (client, kind, namespace) =>
  outcome(client.create(kind, { metadata: { namespace, name: 'a' }, spec: SPECS[kind.kind] }, { dryRun: true }));

it.for([
  ['Pod', 'kube-system', 'skipped', Pod],
  ['Pod', 'desk-system', 'skipped', Pod],
  ['Lease', 'kube-node-lease', 'skipped', Lease],
  ['Lease', 'default', 'called', Lease],
  ['Ingress', 'desk-system', 'called', Ingress],
  ['Secret, whose route asks for it,', 'kube-system', 'called', Secret],
])('for a %s in %s, the webhook is %s', async ([, namespace, expected, kind]) => {
  expect(await attempt(admin, kind, namespace)).toBe(expected);
});

it("lets only the operator's own removal of its finalizer past", async () => {
  const patch = (client, metadata) => outcome(client.patch(Seat, seat, { metadata }, { dryRun: true }));
  expect(await patch(admin, { finalizers: [] })).toBe('called');
  expect(await patch(operator, { labels: { a: 'b' } })).toBe('called');
  expect(await patch(operator, { finalizers: [] })).toBe('skipped');
});

it('lets only the operator write its own CA, into its Secret and its CRD', async () => {
  const conversion = { webhook: { clientConfig: { service: { port: 8443 } } } };
  const patch = (client) =>
    outcome(
      client.patch(CustomResourceDefinition, { name: 'pools.example.com' }, { spec: { conversion } }, { dryRun: true }),
    );
  const create = (client) =>
    outcome(
      client.apply(
        Secret,
        { metadata: { namespace: 'desk-system', name: 'desk-webhook-certificates' } },
        { dryRun: true },
      ),
    );
  expect(await Promise.all([patch(admin), create(admin)])).toEqual(['called', 'called']);
  expect(await Promise.all([patch(operator), create(operator)])).toEqual(['skipped', 'skipped']);
});
