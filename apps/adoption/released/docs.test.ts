// The programs that the released pages show, on today's tarballs, in a project outside the checkout.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { stripVTControlCharacters } from 'node:util';
import { startControlPlane } from '@keelson/testing';
import ts from 'typescript';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { codeBlocks } from '../../../scripts/code-blocks.js';
import { root } from '../../../scripts/run.js';
import { createTicket } from '../install/numbering.js';
import { createProject, tarballs, TYPESCRIPT } from '../install/project.js';
import { exportPrograms } from './programs.js';

const CONFIG_MAPS = '/api/v1/namespaces/default/configmaps';
let plane;
let project;

beforeAll(async () => {
  project = await createProject([...tarballs(), ...TYPESCRIPT, 'zod@4', 'vitest@4', 'prettier@3']);
  await exportPrograms(project.directory);
  plane = await startControlPlane({ crds: [fileURLToPath(new URL('../fixtures/tickets.yaml', import.meta.url))] });
});
afterAll(() => plane?.stop());

const firstSample = async (page) => codeBlocks(await project.read(page), 'ts')[0].code;
const configMap = (name) => plane.request('GET', `${CONFIG_MAPS}/${name}`);
const text = async (url) => (await fetch(url)).text();

async function compile(page) {
  await project.write('example.js', ts.transpile(await firstSample(page), { target: ts.ScriptTarget.ES2023 }));
  return ['example.js'];
}

/** Runs a page's first sample to its end, and resolves what it printed. */
const run = async (page) => project.run('node', await compile(page), { KUBECONFIG: plane.kubeconfig });

/** Runs a page's first sample until `exercise` resolves, and then expects a clean exit. */
async function serve(page, { port, signal = 'SIGINT' }, exercise) {
  // The samples' ports are fixed. Whoever else listens on one must not be taken for the sample.
  if (port) {
    const server = createServer().listen(port, '127.0.0.1');
    await once(server, 'listening');
    await once(server.close(), 'close');
  }
  await project.serve(await compile(page), { KUBECONFIG: plane.kubeconfig }, exercise, signal);
}

it('every sample type-checks', async () => {
  const output = await project.run('node', [join(root, 'scripts/check-samples.js'), project.directory]);
  expect(output).toContain(' 0 errors');
});

it("the tutorial's operator passes its released test, with only the rights that it generates", async () => {
  await project.write('apps/scenarios/tutorial/operator.ts', await firstSample('docs/tutorial.md'));
  await project.write('vitest.config.js', 'export default { test: { expect: { poll: { timeout: 60_000 } } } };');
  // The file's other tests are about the page's layout and the checkout.
  const only = ['tutorial.test.ts', '--testNamePattern=runs as the generated service account'];
  const output = await project.run('npx', ['--no', '--', 'vitest', 'run', ...only]);
  expect(stripVTControlCharacters(output)).toMatch(/Tests +1 passed/);
});

it.for(['README.md', 'packages/manager/README.md'])(
  'the operator in %s numbers Tickets, and counts on after a restart',
  async (page) => {
    const tickets = '/apis/example.com/v1/namespaces/default/tickets';
    for (const run of ['before', 'after']) {
      const number = (await plane.request('GET', tickets)).items.length + 1;
      const name = `${run}-restart-${number}`;
      await serve(page, { port: 8081 }, async () => {
        await createTicket(plane, name);
        await expect
          .poll(async () => (await plane.request('GET', `${tickets}/${name}`)).status)
          .toMatchObject({ number, conditions: [{ type: 'Ready', status: 'True' }] });
        expect((await configMap(name)).data).toEqual({ number: String(number) });
        expect((await fetch('http://127.0.0.1:8081/readyz')).status).toBe(200);
      });
    }
  },
);

describe('the example of', () => {
  const readme = (name) => `packages/${name}/README.md`;

  it('client applies, lists and deletes', async () => {
    expect(await run(readme('client'))).toContain("'greeting'");
    await expect(configMap('greeting')).rejects.toMatchObject({ code: 404 });
  });

  it('cache reads its own write', async () => {
    expect(await run(readme('cache'))).toContain("{ text: 'hello' }");
    expect((await configMap('greeting')).data).toEqual({ text: 'hello' });
  });

  it('controller keeps a copy in step', async () => {
    await serve(readme('controller'), {}, async () => {
      await plane.request('POST', CONFIG_MAPS, { metadata: { name: 'a', labels: { mirror: '' } }, data: { b: 'c' } });
      await expect.poll(() => configMap('a-copy')).toMatchObject({ data: { b: 'c' } });
      await plane.request('PATCH', `${CONFIG_MAPS}/a`, { data: { b: 'd' } });
      await expect.poll(() => configMap('a-copy')).toMatchObject({ data: { b: 'd' } });
    });
  });

  it('hooks hands a value from one checkpoint to the next', async () => {
    const bytes = Buffer.byteLength(await project.read('package.json'));
    expect(await run(readme('hooks'))).toBe(`held ${bytes} bytes\n`);
  });

  it('leader-election writes in its term, and releases the Lease', async () => {
    await serve(readme('leader-election'), {}, () =>
      expect.poll(() => configMap('heartbeat')).toMatchObject({ data: { term: '0' } }),
    );
    const lease = await plane.request('GET', '/apis/coordination.k8s.io/v1/namespaces/default/leases/heartbeat');
    expect(lease.spec.holderIdentity ?? '').toBe('');
  });

  it('lifecycle serves its price list', async () => {
    await serve(readme('lifecycle'), { port: 8080 }, () =>
      expect.poll(() => text('http://127.0.0.1:8080')).toContain('tea: 3'),
    );
  });

  it('status reports its task and its metric', async () => {
    await serve(readme('status'), { port: 8081 }, async () => {
      await expect.poll(() => text('http://127.0.0.1:8081/readyz/clock')).toMatch(/^ok/);
      expect(await text('http://127.0.0.1:8081/metrics')).toMatch(/^ticks_total [1-9]/m);
    });
  });

  it('manifests prints what the API server accepts', async () => {
    const yaml = await run(readme('manifests'));
    const kinds = parseAllDocuments(yaml).map((document) => document.get('kind'));
    expect(kinds).toEqual(expect.arrayContaining(['CustomResourceDefinition', 'ClusterRole', 'Deployment']));
    await plane.kubectl(['apply', '--filename=-'], { input: yaml });
    const as = '--as=system:serviceaccount:numbering-system:numbering';
    await expect.poll(() => plane.kubectl(['auth', 'can-i', 'watch', 'tickets', as])).toBe('yes\n');
  });

  it('testing drops the reply to a write that lands', async () => {
    expect(await run(readme('testing'))).toMatch(/error[^]*^greeting +0/im);
  });

  it('webhook has the API server refuse a ConfigMap with no owner', async () => {
    const namespace = await plane.createNamespace();
    const create = (labels) =>
      plane.request('POST', `/api/v1/namespaces/${namespace}/configmaps`, { metadata: { generateName: 'a-', labels } });
    // The sample's certificate covers only its Service's name. One that leads to an ExternalName reaches loopback.
    const service = { namespace: 'default', name: 'owners-webhook', port: 9443, path: '/validate--v1-configmap' };
    await plane.request('POST', '/api/v1/namespaces/default/services', {
      metadata: { name: service.name },
      spec: { type: 'ExternalName', externalName: 'localhost' },
    });
    await plane.request('POST', '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations', {
      metadata: { name: 'owners' },
      webhooks: [
        {
          name: 'owners.example.com',
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
          clientConfig: { service },
          namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
          rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['CREATE'] }],
        },
      ],
    });

    await serve(readme('webhook'), { port: 9443, signal: 'SIGTERM' }, async (example) => {
      await expect.poll(() => example.stdout).toContain(service.path);
      await expect.poll(() => create({}).catch((error) => error.message)).toContain('needs the label "owner"');
      await expect(create({ owner: 'me' })).resolves.toMatchObject({ kind: 'ConfigMap' });
    });
  });
});
