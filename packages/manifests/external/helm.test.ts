import { execFile } from 'node:child_process';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { defineResource } from '@keelson/client';
import { startControlPlane } from '@keelson/testing';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { generateHelmChart } from '../src/index.js';
import { lookalikes } from '../test/lookalikes.js';

const TEXTS = [
  '{{ fail "ran" }}',
  '{{{- a }}}',
  'a <no value> b',
  'one\n---\n{{ two }}\n',
  '\\{{',
  ...lookalikes.filter(Boolean),
];

it('installs, upgrades and uninstalls with Helm, keeping the CRDs and the objects', async () => {
  await using plane = await startControlPlane();
  const chart = join(plane.directory, 'chart');
  const env = { PATH: process.env.PATH, HOME: plane.directory, KUBECONFIG: plane.kubeconfig };
  const helm = async (...args) => (await promisify(execFile)('helm', args, { env })).stdout;
  const get = async (...args) => JSON.parse(await plane.kubectl(['get', '-o', 'json', ...args]));
  async function generate(fields, more = {}) {
    const spec = z.object(fields).describe(TEXTS[0]);
    const Ticket = defineResource({ group: 'example.com', version: 'v1', kind: 'Ticket', plural: 'tickets', spec });
    const access = [{ resource: Ticket, verbs: ['list'], namespaces: 'own' }];
    const finalizers = [{ name: 'example.com/cleanup', resource: Ticket }];
    const declarations = { name: 'shop', access, finalizers, leaderElection: {}, shutdownGraceMs: 1_000, ...more };
    for (const [path, text] of generateHelmChart(declarations, { image: 'shop:1.2.3', crds: [Ticket], args: TEXTS })) {
      await mkdir(dirname(join(chart, path)), { recursive: true });
      await writeFile(join(chart, path), text);
    }
  }

  await generate({ title: z.string() });
  await helm('lint', '--strict', chart);
  const notes = await helm('install', 'shop', chart, '--namespace=123', '--create-namespace');
  expect((await get('-n', '123', 'deployment/shop')).spec).toMatchObject({
    replicas: 2,
    template: { spec: { containers: [{ image: 'shop:1.2.3', args: TEXTS }] } },
  });
  expect(JSON.stringify(await get('validatingadmissionpolicies'))).toContain('123/shop');
  await expect.poll(() => get('tickets')).toBeDefined();
  await plane.apply({
    apiVersion: 'example.com/v1',
    kind: 'Ticket',
    metadata: { name: 'a', finalizers: ['example.com/cleanup'] },
    spec: { title: 'a' },
  });

  await generate({ title: z.string(), due: z.string().optional() });
  const values = {
    image: 'shop:2',
    replicas: 1,
    resources: { limits: { memory: '1Gi' } },
    nodeSelector: { disk: 'ssd' },
    tolerations: [{ operator: 'Exists' }],
  };
  await helm('upgrade', 'shop', chart, '--namespace=123', `--set-json=${JSON.stringify(values)}`);
  const { image, replicas, resources, ...scheduling } = values;
  expect((await get('-n', '123', 'deployment/shop')).spec).toMatchObject({
    replicas,
    template: { spec: { ...scheduling, containers: [{ image, resources }] } },
  });
  expect((await get('-n', '123', 'poddisruptionbudgets')).items).toEqual([]);
  const { openAPIV3Schema } = (await get('crd/tickets.example.com')).spec.versions[0].schema;
  expect(openAPIV3Schema.properties.spec).toMatchObject({ description: TEXTS[0], properties: { due: {} } });

  await helm('uninstall', 'shop', '--namespace=123');
  expect([(await get('-n', '123', 'deployments')).items, (await get('namespace/123')).status.phase]).toEqual([
    [],
    'Active',
  ]);
  const [, command, patch] = /kubectl (patch .*) -p '(.*)'/.exec(notes);
  await plane.kubectl([...command.replace('NAMESPACE', 'default').replace('NAME', 'a').split(' '), '-p', patch]);
  expect((await get('ticket/a')).metadata).not.toHaveProperty('finalizers');

  await generate({ title: z.string() }, { leaderElection: undefined });
  expect(await helm('template', chart, '--set=namespace=elsewhere')).toContain('namespace: "elsewhere"');
  await expect(helm('template', chart, '--set=replicas=2')).rejects.toThrow('allows only one replica');
}, 240_000);
