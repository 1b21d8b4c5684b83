import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { createLogger, createManager, defineResource, deny } from '@keelson/manager';
import { customResourceDefinition, generateManifests } from '@keelson/manifests';
import { freePort, startControlPlane, startFaultProxy } from '@keelson/testing';
import { afterAll, beforeAll, it } from 'vitest';
import { z } from 'zod';

const host = '127.0.0.1';
const logger = createLogger({ level: 'silent' });
const Seat = defineResource({
  ...{ group: 'example.com', version: 'v1', kind: 'Seat', plural: 'seats' },
  spec: z.object({ number: z.int() }),
});

let plane, directory, caBundle;
beforeAll(async () => {
  plane = await startControlPlane({ crds: [customResourceDefinition(Seat)] });
  directory = join(plane.directory, 'webhook');
  const { cert, key } = await plane.servingCertificate();
  await mkdir(directory);
  await Promise.all([writeFile(join(directory, 'tls.crt'), cert), writeFile(join(directory, 'tls.key'), key)]);
  caBundle = (await readFile(plane.caFile)).toString('base64');
});
afterAll(() => plane?.stop());

/** Has the API server call loopback for the objects of one namespace. */
function register(type, namespace, port, routes) {
  return plane.apply({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: `${type}WebhookConfiguration`,
    metadata: { name: namespace },
    webhooks: routes.map(({ name, path, resource, operations, timeoutSeconds }) => ({
      ...{ name, timeoutSeconds, sideEffects: 'None', admissionReviewVersions: ['v1'] },
      clientConfig: { url: `https://${host}:${port}${path}`, caBundle },
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
      rules: [{ apiGroups: [resource.group], apiVersions: ['v1'], resources: [resource.plural], operations }],
    })),
  });
}

const readyz = async (port) => (await fetch(`http://${host}:${port}/readyz`)).status;

it.concurrent(
  'starts when its own lists need its conversion, routed as the generated Service would',
  async (context) => {
    const { expect, onTestFinished } = context;
    const pool = { group: 'example.com', kind: 'Pool', plural: 'pools' };
    const V1 = defineResource({ ...pool, version: 'v1', storage: true, spec: z.object({ size: z.int() }) });
    const V2 = defineResource({ ...pool, version: 'v2', spec: z.object({ replicas: z.int() }) });
    const [probes, port] = [await freePort(), await freePort()];
    const manager = createManager({
      ...{ name: 'pools', kubeconfig: plane.kubeconfig, logger, shutdownDelayMs: 0 },
      probes: { host, port: probes },
      webhooks: { host, port },
    });
    onTestFinished(() => manager.stop());
    const pools = manager.cache.informer(V2);
    manager.webhooks.convert(V2, V1, {
      toHub: ({ spec: { size, ...rest } = {} }) => ({ spec: { ...rest, replicas: size } }),
      fromHub: ({ spec: { replicas, ...rest } = {} }) => ({ spec: { ...rest, size: replicas } }),
    });

    const { objects } = generateManifests(manager.declarations(), { image: 'pools', crds: [V1, V2] });
    const crd = structuredClone(objects.find(({ kind }) => kind === 'CustomResourceDefinition'));
    const { webhook } = crd.spec.conversion;
    const { name, path } = webhook.clientConfig.service;
    const service = objects.find(({ kind, metadata }) => kind === 'Service' && metadata.name === name);
    expect(service.spec).not.toHaveProperty('publishNotReadyAddresses');
    const router = createServer(async (socket) => {
      socket.on('error', () => {});
      const ready = (await readyz(probes).catch(() => 0)) === 200;
      if (!ready) return socket.destroy();
      pipeline(socket, connect(port, host), socket, () => {});
    }).listen(0, host);
    onTestFinished(() => void router.close());
    await once(router, 'listening');

    // Stored while there was only one version.
    await plane.installCrds(customResourceDefinition(V1));
    const stored = { apiVersion: V1.apiVersion, kind: 'Pool', metadata: { name: 'a' }, spec: { size: 3 } };
    await plane.request('POST', '/apis/example.com/v1/namespaces/default/pools', stored);
    webhook.clientConfig = { url: `https://${host}:${router.address().port}${path}` };
    await plane.request('PATCH', `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${crd.metadata.name}`, crd);

    await expect.poll(() => manager.client.list(V2).catch(({ message }) => message)).toContain('conversion webhook');

    let listedFirst;
    manager.hooks.on('beforeCacheSync', 'migrate', async ({ client }) => void (listedFirst = await client.list(V2)));
    await manager.start();
    expect(listedFirst.items).toHaveLength(1);
    expect(pools.list()).toMatchObject([{ apiVersion: 'example.com/v2', spec: { replicas: 3 } }]);
    expect(await readyz(probes)).toBe(200);

    // Each apply has the other's fields converted on their own, without a spec.
    const metadata = { namespace: 'default', name: 'applied' };
    await manager.client.apply(
      V1,
      { metadata: { ...metadata, labels: { a: 'b' } }, spec: { size: 1 } },
      { fieldManager: 'one' },
    );
    await manager.client.apply(V2, { metadata, spec: { replicas: 2 } }, { fieldManager: 'two', force: true });
    expect((await manager.client.get(V1, metadata)).spec).toEqual({ size: 2 });

    // In a rollout another replica converts, so a new one is not ready before it has synced.
    const next = createManager({
      name: 'pools',
      kubeconfig: plane.kubeconfig,
      logger,
      shutdownDelayMs: 0,
      webhooks: { host, port: 0 },
    });
    onTestFinished(() => next.stop());
    next.cache.informer(V2);
    next.webhooks.convert(V2, V1, { toHub: () => ({}), fromHub: () => ({}) });
    let early;
    next.hooks.on('afterCacheSync', 'look', async () => void (early = await next.status.probe('readyz')));
    await next.start();
    expect(early).toMatchObject([{ name: 'lifecycle', ok: false }]);
  },
);

it.concurrent('decides no admission from an empty cache while its lists are late', async (context) => {
  const { expect, onTestFinished } = context;
  const namespace = await plane.createNamespace();
  const seats = `/apis/example.com/v1/namespaces/${namespace}/seats`;
  const outcome = (request) =>
    request.then(
      () => 'admitted',
      ({ message }) => message,
    );
  const create = (name, number) =>
    outcome(
      plane.request('POST', seats, { apiVersion: Seat.apiVersion, kind: 'Seat', metadata: { name }, spec: { number } }),
    );
  const update = () => outcome(plane.request('PATCH', `${seats}/first?dryRun=All`, { spec: { number: 9 } }));
  expect(await create('first', 1)).toBe('admitted');

  await using proxy = await startFaultProxy(plane);
  const lists = proxy.holdReply({ path: '/seats' });
  const port = await freePort();
  const webhooks = { host, port, certificates: { directory } };
  await using manager = createManager({
    name: 'seats',
    kubeconfig: proxy.kubeconfig,
    logger,
    webhooks,
    shutdownDelayMs: 0,
  });
  onTestFinished(() => lists.release());
  const informer = manager.cache.informer(Seat, { namespaces: [namespace] });
  const taken = manager.hooks.provide('afterCacheSync', 'taken', () => informer.list().map(({ spec }) => spec.number));
  let decisions = 0;
  function validate({ object }) {
    decisions++;
    return taken.get().includes(object.spec.number) ? deny('the seat is taken') : undefined;
  }
  manager.webhooks.validate(Seat, validate, { operations: ['CREATE'], timeoutSeconds: 30 });
  const hasty = { name: 'hasty.example.com', path: '/hasty', operations: ['UPDATE'], timeoutSeconds: 6 };
  manager.webhooks.validate(Seat, validate, hasty);

  await register('Validating', namespace, port, manager.declarations().webhooks.routes);
  await expect.poll(update).toContain('failed calling webhook');
  const starting = manager.start();
  await lists.hit;
  const patient = Promise.all([create('twin', 1), create('second', 2)]);
  expect(await update()).toContain('denied the request: the webhook is not ready to decide');
  expect(decisions).toBe(0);

  lists.release();
  await starting;
  expect(await patient).toEqual([expect.stringContaining('the seat is taken'), 'admitted']);
});

it.concurrent('drops readiness on SIGTERM, and fails no admission in the 3 s after', async (context) => {
  const { expect, onTestFinished } = context;
  const namespace = await plane.createNamespace();
  const [probes, port] = [await freePort(), await freePort()];
  const program = fileURLToPath(new URL('webhook-operator.mjs', import.meta.url));
  const env = { ...process.env, KUBECONFIG: plane.kubeconfig };
  const child = spawn(process.execPath, [program, probes, port, directory], { env, stdio: 'ignore' });
  onTestFinished(() => void child.kill('SIGKILL'));
  const exited = once(child, 'exit');
  const resource = { group: '', plural: 'configmaps' };
  await register('Mutating', namespace, port, [
    { name: 'mark.example.com', path: '/mark', resource, operations: ['CREATE'] },
  ]);
  const admit = () =>
    plane.request('POST', `/api/v1/namespaces/${namespace}/configmaps?dryRun=All`, { metadata: { name: 'a' } }).then(
      ({ data }) => data?.admitted,
      ({ message }) => message,
    );
  await expect.poll(admit).toBe('yes');
  await expect.poll(() => readyz(probes)).toBe(200);

  child.kill('SIGTERM');
  const until = performance.now() + 3_000;
  const outcomes = [admit()];
  const unready = expect.poll(() => readyz(probes)).toBeGreaterThanOrEqual(500);
  // Readiness has dropped while requests are still admitted.
  outcomes.push(Promise.resolve(unready).then(admit));
  for (; performance.now() < until; await setTimeout(50)) outcomes.push(admit());
  expect(new Set(await Promise.all(outcomes))).toEqual(new Set(['yes']));
  expect(await exited).toEqual([0, null]);
});
