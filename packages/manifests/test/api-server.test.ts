import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { defineResource } from '@keelson/client';
import { FENCE_EXTRAS } from '@keelson/leader-election';
import { startControlPlane, type ControlPlane } from '@keelson/testing';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { z } from 'zod';
import { lookalikes } from './lookalikes.js';
import { crds, declarations, Ticket, TicketV2 } from './operator.js';
import { cases } from './schema-cases.js';
import { customResourceDefinition, generateManifests } from '../src/index.js';

const define = (kind, definition) =>
  defineResource({ group: 'test.dev', version: 'v1', kind, plural: `${kind.toLowerCase()}s`, ...definition });

const Sample = define('Sample', {
  spec: z.object(Object.fromEntries(Object.entries(cases).map(([name, [schema]]) => [name, schema.optional()]))),
});
const Pool = define('Pool', {
  scope: 'Cluster',
  shortNames: ['pl'],
  spec: z.object({ cidr: z.string().max(50), ports: z.array(z.object({ port: z.int() })).optional() }),
  status: z.object({ used: z.int(), free: z.int() }),
  printerColumns: [{ name: 'Range', type: 'string', jsonPath: '.spec.cidr' }],
  validations: [
    { path: 'spec.cidr', rule: 'self == oldSelf', message: 'cidr is immutable' },
    { path: 'spec.ports[].port', rule: 'self != 22', message: 'no ssh' },
    { path: 'metadata.name', rule: 'self != "all"', message: 'reserved name' },
    { rule: 'self.metadata.name != self.spec.cidr', message: 'named after its range' },
  ],
});
const Blob = define('Blob', { group: 'test.k8s.io' });
const Choice = define('Choice', {
  spec: z.object({ a: z.int().optional(), b: z.int().optional() }),
  status: z.object({ conditions: z.array(z.object({ type: z.enum(['Ready']) })) }),
  validations: [{ path: 'spec', rule: 'has(self.a) != has(self.b)' }],
});

let plane: ControlPlane;
beforeAll(async () => {
  plane = await startControlPlane();
  await plane.installCrds(...[Sample, Pool, Blob, Choice].map((resource) => customResourceDefinition(resource)));
});
afterAll(() => plane?.stop());

const pathOf = ({ apiVersion, scope, plural }) =>
  `/apis/${apiVersion}/${scope === 'Cluster' ? '' : 'namespaces/default/'}${plural}`;
const create = (resource, fields, query = 'dryRun=All') =>
  plane.request('POST', `${pathOf(resource)}?${query}`, {
    apiVersion: resource.apiVersion,
    kind: resource.kind,
    metadata: { name: 'one' },
    ...fields,
  });

describe.concurrent('a generated schema', () => {
  it.for(Object.keys(cases))('gives the verdict and the value that zod gives: %s', async (name, { expect }) => {
    const [schema, values] = cases[name];
    const byZod = values.map((value) => schema.safeParse(value));
    expect(new Set(byZod.map(({ success }) => success))).toEqual(new Set([true, false]));

    for (const [index, value] of values.entries()) {
      const stored = await create(Sample, { spec: { [name]: value } }, 'dryRun=All&fieldValidation=Strict').then(
        ({ spec }) => spec[name],
        (error) => ([400, 422].includes(error.code) ? 'refused' : Promise.reject(error)),
      );
      expect.soft(stored, JSON.stringify(value)).toEqual(byZod[index].success ? byZod[index].data : 'refused');
    }
  });

  it('drops unknown fields and a null that is not allowed, so that what is stored passes zod', async () => {
    const { spec } = await create(Sample, { spec: { strict: { a: 1, b: 2 }, boolean: null } });
    expect(spec).toEqual({ strict: { a: 1 } });
  });

  it('keeps a field of another variant, which zod ignores, and still checks it', async () => {
    const discriminated = { type: 'disk', path: '/', url: 'x' };
    expect((await create(Sample, { spec: { discriminated } })).spec).toEqual({ discriminated });
    const wrong = { discriminated: { ...discriminated, url: 1 } };
    await expect(create(Sample, { spec: wrong })).rejects.toThrow('must be of type string');
  });

  it('defaults a spec that may be empty, and requires any other', async () => {
    expect((await create(Sample, {})).spec).toEqual({});
    await expect(create(Pool, {})).rejects.toThrow('spec: Required value');
    await expect(create(Choice, {})).rejects.toThrow('spec: Required value');
  });

  it('keeps every field of a resource that has no schema', async () => {
    const fields = { spec: { a: { b: 1 } }, data: [1] };
    expect(await create(Blob, fields)).toMatchObject(fields);
  });

  it('enforces each CEL rule at its path', async () => {
    const spec = { cidr: 'a' };
    await expect(create(Pool, { spec: { ...spec, ports: [{ port: 22 }] } })).rejects.toThrow(/ports\[0\].port.*no ssh/);
    await expect(create(Pool, { spec, metadata: { name: 'all' } })).rejects.toThrow('reserved name');
    await expect(create(Pool, { spec, metadata: { name: 'a' } })).rejects.toThrow('named after its range');
    await create(Pool, { spec, metadata: { name: 'fixed' } }, '');
    const change = plane.request('PATCH', `${pathOf(Pool)}/fixed`, { spec: { cidr: 'b' } });
    await expect(change).rejects.toThrow('cidr is immutable');
  });

  it('takes a status in parts, and merges conditions by type', async () => {
    await create(Pool, { spec: { cidr: 'a' }, metadata: { name: 'parts' } }, '');
    const write = (type, status) => {
      const conditions = [{ type, status, reason: 'Seen', message: '', lastTransitionTime: new Date().toISOString() }];
      const body = { apiVersion: Pool.apiVersion, kind: 'Pool', status: { used: 1, conditions } };
      const contentType = 'application/apply-patch+yaml';
      return plane.request('PATCH', `${pathOf(Pool)}/parts/status?fieldManager=${type}`, body, { contentType });
    };
    await write('Ready', 'True');
    const { status } = await write('Full', 'False');
    expect(status).toMatchObject({ used: 1, conditions: [{ type: 'Ready' }, { type: 'Full' }] });
    await expect(write('Odd', 'Maybe')).rejects.toThrow('Unsupported value: "Maybe"');
  });

  it('shows its columns under its short name', async () => {
    await create(Pool, { spec: { cidr: '10.0.0.0/8' }, metadata: { name: 'shown' } }, '');
    expect(await plane.kubectl(['get', 'pl', 'shown'])).toMatch(/NAME +RANGE +AGE\nshown +10.0.0.0\/8/);
  });
});

async function writeFolder(name, manifests) {
  const folder = join(plane.directory, name);
  for (const [path, text] of manifests.files()) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), text);
  }
  return folder;
}

it.for(['stream', 'folder'])('carries every string through kubectl, as a value and as a key: %s', async (form) => {
  const fields = Object.fromEntries(lookalikes.map((text) => [text, z.literal(text).optional()]));
  const Word = define('Word', { spec: z.object({ word: z.enum(lookalikes), fields: z.object(fields) }) });
  const bare = { name: 'words', access: [], shutdownGraceMs: 0 };
  const manifests = generateManifests(bare, { image: 'a', namespace: 'default', crds: [Word], args: lookalikes });
  const source = form === 'folder' ? ['-k', await writeFolder('words', manifests)] : ['-f', '-'];
  const command = ['apply', '--server-side', '--dry-run=server', '-o=json', ...source];
  const { items } = JSON.parse(await plane.kubectl(command, form === 'stream' ? { input: manifests.toYaml() } : {}));
  const specOf = (objects, kind) => objects.find((object) => object.kind === kind).spec;
  const kind = 'CustomResourceDefinition';
  expect(specOf(items, kind).versions).toEqual(specOf(manifests.objects, kind).versions);
  expect(specOf(items, 'Deployment').template.spec.containers[0].args).toEqual(lookalikes);
});

it('refuses a lone CRD whose versions differ until it names a webhook', async () => {
  const crd = customResourceDefinition(Ticket, TicketV2);
  const install = () =>
    plane.request('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions?dryRun=All', crd);
  await expect(install()).rejects.toThrow('required when strategy is set to Webhook');
  crd.spec.conversion.webhook = { conversionReviewVersions: ['v1'], clientConfig: { url: 'https://127.0.0.1/' } };
  await expect(install()).resolves.toMatchObject({ kind: 'CustomResourceDefinition' });
});

describe('an installed operator', () => {
  const args = ['on', 'no', '0o17', '010', '1:30', '1e3', '=', '<<', '~', ' a\n b\n', 'é😀'];
  const rules = [{ nonResourceURLs: ['/metrics'], verbs: ['get'] }];
  const manifests = generateManifests(declarations, { image: 'desk:1', crds, args, rules });
  const user = 'system:serviceaccount:desk-system:desk';
  const get = (path) => plane.request('GET', path);
  const template = async () => (await get('/apis/apps/v1/namespaces/desk-system/deployments/desk')).spec.template;
  let applied: string;

  beforeAll(async () => {
    const folder = await writeFolder('config', manifests);
    applied = await plane.kubectl(['apply', '--server-side', '-k', folder, '--warnings-as-errors']);
  });

  it('is created whole by kubectl apply -k, with its text intact', async () => {
    expect(applied.match(/ serverside-applied$/gm)).toHaveLength(manifests.objects.length);
    expect((await template()).spec.containers[0].args).toEqual(args);
  });

  it('keeps a CA that was patched in when the stream is applied again', async () => {
    const caBundle = Buffer.from((await plane.servingCertificate()).cert).toString('base64');
    const path = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/desk';
    const patch = [{ op: 'add', path: '/webhooks/0/clientConfig/caBundle', value: caBundle }];
    await plane.request('PATCH', path, patch, { contentType: 'application/json-patch+json' });
    await plane.kubectl(['apply', '--server-side', '--force-conflicts', '-f', '-'], { input: manifests.toYaml() });
    expect((await get(path)).webhooks[0].clientConfig.caBundle).toBe(caBundle);
    expect((await template()).spec.containers[0].args).toEqual(args);
  });

  it('carries control characters through the stream', async () => {
    const text = 'a\u0085 \u2028 \u007f\uffff';
    const input = generateManifests(declarations, { image: 'desk:1', crds, args: [text] }).toYaml();
    const { items } = JSON.parse(
      await plane.kubectl(['apply', '--dry-run=server', '-o=json', '-f', '-'], {
        input,
      }),
    );
    expect(items.find(({ kind }) => kind === 'Deployment').spec.template.spec.containers[0].args).toEqual([text]);
  });

  it('can start its own pods, at the restricted level, while its webhook on pods is down', async () => {
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await plane.request('PATCH', '/api/v1/namespaces/desk-system', { metadata: { labels } });
    const { spec } = await template();
    const start = (namespace, pod) =>
      plane.request('POST', `/api/v1/namespaces/${namespace}/pods?dryRun=All`, { metadata: { name: 'p' }, spec: pod });
    const refusal = (namespace, pod) => start(namespace, pod).then(() => 'admitted', String);

    await expect.poll(() => refusal('default', spec)).toContain('failed calling webhook "pods.example.com"');
    await expect.poll(() => refusal('desk-system', { ...spec, securityContext: {} })).toContain('violates PodSecurity');
    expect(await refusal('desk-system', spec)).toBe('admitted');
  });

  it.for([
    [true, 'watch', 'example.com', 'tickets', 'anywhere'],
    [false, 'patch', 'example.com', 'tickets', 'anywhere'],
    [true, 'patch', 'example.com', 'tickets/status', 'anywhere'],
    [true, 'create', '', 'configmaps', 'default'],
    [false, 'create', '', 'configmaps', 'desk-system'],
    [true, 'get', '', 'secrets', 'desk-system', 'a'],
    [false, 'get', '', 'secrets', 'desk-system', 'c'],
    [false, 'get', '', 'secrets', 'default', 'a'],
    [false, 'list', '', 'secrets', 'desk-system'],
    [true, 'update', 'coordination.k8s.io', 'leases', 'desk-system', 'desk'],
    [false, 'update', 'coordination.k8s.io', 'leases', 'desk-system', 'other'],
    [true, 'list', '', 'namespaces'],
    [false, 'impersonate', '', 'serviceaccounts', 'desk-system', 'default'],
    [false, 'impersonate', '', 'serviceaccounts', 'default', 'desk'],
    [false, 'impersonate', '', 'groups'],
  ])(
    'has the declared rights and no more: %s for %s %j %s %s',
    async ([allowed, verb, group, plural, namespace, name]) => {
      const [resource, subresource] = plural.split('/');
      const spec = { user, resourceAttributes: { verb, group, resource, subresource, namespace, name } };
      const { status } = await plane.request('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec });
      expect(status.allowed).toBe(allowed);
    },
  );

  it('can send fenced writes for its own Lease only, and those of a past term are refused', async () => {
    const lease = { metadata: { name: 'desk' }, spec: { leaseTransitions: 2 } };
    await plane.request('POST', '/apis/coordination.k8s.io/v1/namespaces/desk-system/leases', lease);
    const own = await plane.kubeconfigFor({ namespace: 'desk-system', serviceAccount: 'desk' });
    const config = JSON.parse(await plane.kubectl(['config', 'view', '--raw', '-o=json'], { kubeconfig: own }));
    async function write(leaseKey, term) {
      const extras = { [FENCE_EXTRAS.lease]: [leaseKey], [FENCE_EXTRAS.term]: [term] };
      Object.assign(config.users[0].user, { as: user, 'as-user-extra': extras });
      const kubeconfig = join(plane.directory, 'fenced.json');
      await writeFile(kubeconfig, JSON.stringify(config));
      const command = ['create', '--raw', '/api/v1/namespaces/default/configmaps?dryRun=All', '-f', '-'];
      const input = JSON.stringify({ metadata: { name: 'fenced' } });
      return plane.kubectl(command, { kubeconfig, input }).then(() => 'written', String);
    }
    await expect.poll(() => write('desk-system/desk', '1')).toContain('a term that has ended');
    expect(await write('desk-system/desk', '2')).toBe('written');
    expect(await write('desk-system/other', '2')).toContain('cannot impersonate');
  });

  it('is accepted with a mounted certificate and cert-manager too', async () => {
    const webhooks = { ...declarations.webhooks, certificateDirectory: '/certs' };
    const options = { image: 'desk:2', crds, certManagerCertificate: 'serving' };
    await plane.apply(...generateManifests({ ...declarations, name: 'till', webhooks }, options).objects);
    const crd = await get('/apis/apiextensions.k8s.io/v1/customresourcedefinitions/tickets.example.com');
    expect(crd.metadata.annotations['cert-manager.io/inject-ca-from']).toBe('till-system/serving');
    expect(crd.spec.conversion.webhook.clientConfig.service.name).toBe('till-conversion');
  });
});
