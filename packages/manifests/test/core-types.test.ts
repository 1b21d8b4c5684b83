import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { defineResource } from '@keelson/client';
import { compareQuantities, IntOrString, Quantity } from '@keelson/schemas';
import { PersistentVolumeClaimSpec } from '@keelson/schemas/claims';
import { PodTemplateSpec } from '@keelson/schemas/pods';
import { startControlPlane } from '@keelson/testing';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { z } from 'zod';
import { customResourceDefinition, generateManifests } from '../src/index.js';

const define = (kind, more) =>
  defineResource({ group: 'test.dev', version: 'v1', kind, plural: `${kind.toLowerCase()}s`, ...more });
const pathOf = ({ apiVersion, plural }, name = '') => `/apis/${apiVersion}/namespaces/default/${plural}/${name}`;
const objectOf = ({ apiVersion, kind }, name, spec) => ({ apiVersion, kind, metadata: { name }, spec });

const App = define('App', {
  spec: z
    .object({
      template: PodTemplateSpec,
      claim: PersistentVolumeClaimSpec,
      size: Quantity,
      surge: IntOrString,
      tier: z.string(),
    })
    .partial(),
  categories: ['shop'],
  selectableFields: ['.spec.tier'],
});

let plane;
beforeAll(async () => {
  plane = await startControlPlane();
  const input = generateManifests(
    { name: 'shop', access: [], shutdownGraceMs: 0 },
    { image: 'shop', crds: [App] },
  ).toYaml();
  await plane.kubectl(['apply', '--server-side', '--force-conflicts', '-f', '-'], { input });
  await plane.installCrds(customResourceDefinition(App)); // It changes nothing, and waits until the CRD is served.
});
afterAll(() => plane?.stop());

it("stores a pod template whole, and merges its lists by key as a Pod's are", async () => {
  const container = { name: 'a', ports: [{ containerPort: 80 }], resources: { limits: { cpu: 2, memory: '1.5Gi' } } };
  const apply = (manager, each) =>
    plane.request(
      'PATCH',
      `${pathOf(App, 'merged')}?fieldManager=${manager}&fieldValidation=Strict`,
      objectOf(App, 'merged', {
        surge: '25%',
        template: { metadata: { labels: { a: 'b' } }, spec: { containers: [each] } },
      }),
      { contentType: 'application/apply-patch+yaml' },
    );
  await apply('one', container);
  const { spec } = await apply('other', { name: 'b' });
  expect(spec.template).toEqual({
    metadata: { labels: { a: 'b' } },
    spec: { containers: [{ ...container, ports: [{ containerPort: 80, protocol: 'TCP' }] }, { name: 'b' }] },
  });
  expect(App.spec.parse(spec)).toEqual(spec);
});

it('reads and compares quantities as the server does', async () => {
  for (const size of ['1.5Gi', '0.5', '100m', '1e3', '+2k', '.25Ki', '1500M', '3', '1 Gi', '1K', '1gi', '1.2.3']) {
    const quota = { metadata: { name: 'a' }, spec: { hard: { cpu: size } } };
    const stored = await plane
      .request('POST', '/api/v1/namespaces/default/resourcequotas?dryRun=All', quota)
      .catch(() => {});
    const taken = await plane
      .request('POST', `${pathOf(App)}?dryRun=All`, objectOf(App, 'a', { size }))
      .then(Boolean, () => false);
    expect([taken, Quantity.safeParse(size).success], size).toEqual([Boolean(stored), Boolean(stored)]);
    if (stored) expect(compareQuantities(size, stored.spec.hard.cpu), size).toBe(0);
  }
});

it('lists by category and by a selectable field', async () => {
  await plane.apply(objectOf(App, 'gold', { tier: 'gold' }), objectOf(App, 'tin', { tier: 'tin' }));
  await plane.kubectl(['api-resources']); // This renews its cache.
  expect(await plane.kubectl(['get', 'shop', '--field-selector=spec.tier=gold', '-o', 'name'])).toBe(
    'app.test.dev/gold\n',
  );
});

it('retires a stored version by the documented steps', async () => {
  const [v1, v2] = ['v1', 'v2'].map((version) => (more) => define('Old', { version, ...more }));
  const install = (...versions) => plane.installCrds(customResourceDefinition(...versions));
  await install(v1());
  await plane.apply(objectOf(v1(), 'a', { kept: true }));
  await install(v1({ deprecated: 'use v2' }), v2({ storage: true }));
  await expect(plane.kubectl(['get', 'olds.v1.test.dev', '--warnings-as-errors'])).rejects.toThrow('use v2');
  await expect(install(v2())).rejects.toThrow('storedVersions');

  const file = join(plane.directory, 'olds.json');
  await writeFile(file, await plane.kubectl(['get', 'olds.v2.test.dev', '-A', '-o', 'json']));
  await plane.kubectl(['replace', '-f', file]);
  await plane.kubectl([
    'patch',
    'crd',
    'olds.test.dev',
    '--subresource=status',
    '--type=merge',
    '-p',
    '{"status":{"storedVersions":["v2"]}}',
  ]);
  await install(v1({ served: false }), v2({ storage: true }));
  await expect.poll(() => plane.request('GET', pathOf(v1())).catch(({ code }) => code)).toBe(404);
  await install(v2());
  await plane.restartApiServer();
  await expect.poll(() => plane.request('GET', pathOf(v2(), 'a'))).toMatchObject({ spec: { kept: true } });
});
