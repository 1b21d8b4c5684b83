import { startControlPlane } from '@keelson/testing';
import ts from 'typescript';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { codeBlocks } from '../../../scripts/code-blocks.js';
import { packages } from '../../../scripts/packages.js';
import { createProject, tarballs } from './project.js';

let plane;
let project;

/** How to tell that an example which runs until it is stopped is working. Any other must print something and exit 0. */
const services = {
  status: () => expect.poll(async () => (await fetch('http://127.0.0.1:8081/readyz/clock')).status).toBe(200),
  webhook: (example) => expect.poll(() => example.stdout).toContain('/validate-'),
};

beforeAll(async () => {
  project = await createProject([...tarballs(), 'zod@4']);
  plane = await startControlPlane();
});
afterAll(() => plane?.stop());

it.for(packages)('the example in the README of $name runs', { timeout: 120_000 }, async ({ name }) => {
  const [{ code }] = codeBlocks(await project.read(`node_modules/@keelson/${name}/README.md`), 'ts');
  if (name !== 'manager') expect(code).not.toContain('@keelson/manager');
  await project.write(`${name}.js`, ts.transpile(code, { target: ts.ScriptTarget.ES2023 }));

  const env = { KUBECONFIG: plane.kubeconfig };
  if (name in services) await project.serve([`${name}.js`], env, services[name]);
  else expect(await project.run('node', [`${name}.js`], env)).not.toBe('');
});
