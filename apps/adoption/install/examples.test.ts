import { fileURLToPath } from 'node:url';
import { startControlPlane } from '@keelson/testing';
import ts from 'typescript';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { codeBlocks } from '../../../scripts/code-blocks.js';
import { packages } from '../../../scripts/packages.js';
import { createTicket } from './numbering.js';
import { createProject, tarballs } from './project.js';

let plane;
let project;

const CONFIG_MAPS = '/api/v1/namespaces/default/configmaps';
const expectConfigMap = (name, data) =>
  expect.poll(() => plane.request('GET', `${CONFIG_MAPS}/${name}`)).toMatchObject({ data });
const expectPage = (url, text) => expect.poll(async () => (await fetch(url)).text()).toMatch(text);

/** How to tell that an example which runs until it is stopped is working. Any other must print something and exit 0. */
const services = {
  lifecycle: () => expectPage('http://127.0.0.1:8080', 'tea'),
  status: () => expectPage('http://127.0.0.1:8081/readyz/clock', /^ok/),
  webhook: (example) => expect.poll(() => example.stdout).toContain('/validate-'),
  'leader-election': () => expectConfigMap('heartbeat', { term: expect.any(String) }),
  async controller() {
    await plane.request('POST', CONFIG_MAPS, { metadata: { name: 'a', labels: { mirror: '' } }, data: { b: 'c' } });
    await expectConfigMap('a-copy', { b: 'c' });
  },
  async manager() {
    await createTicket(plane, 'first');
    await expectConfigMap('first', { number: '1' });
  },
};

/** Saves the first example of an installed package's README as JavaScript, and resolves the file's name. */
async function extract(name) {
  const [{ code }] = codeBlocks(await project.read(`node_modules/@keelson/${name}/README.md`), 'ts');
  if (!['manager', 'harness', 'opentelemetry'].includes(name)) expect(code).not.toContain('@keelson/manager');
  await project.write(`${name}.js`, ts.transpile(code, { target: ts.ScriptTarget.ES2023 }));
  return `${name}.js`;
}

beforeAll(async () => {
  project = await createProject([...tarballs(), 'zod@4']);
  plane = await startControlPlane({ crds: [fileURLToPath(new URL('../fixtures/tickets.yaml', import.meta.url))] });
});
afterAll(() => plane?.stop());

it.for(packages)('the example in the README of $name runs', { timeout: 120_000 }, async ({ name }) => {
  const file = await extract(name);
  const env = { KUBECONFIG: plane.kubeconfig };
  if (name in services) await project.serve([file], env, services[name], name === 'webhook' ? 'SIGTERM' : 'SIGINT');
  else expect(await project.run('node', [file], env)).not.toBe('');
});
