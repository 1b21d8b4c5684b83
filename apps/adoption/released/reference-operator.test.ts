// The released reference operator is what users forked. This moves such a fork to today's packages, as its README says.
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { beforeAll, expect, it } from 'vitest';
import { emptyFolder, shellIn, tarballs } from '../install/project.js';
import { exportPrograms } from './programs.js';

let fork;

async function expectTestsToPass(...args) {
  const output = await fork.run('npm', ['test', '--', ...args]);
  expect(stripVTControlCharacters(output)).toMatch(/Tests +\d+ passed/);
}

beforeAll(async () => {
  const directory = await emptyFolder();
  await exportPrograms(directory);
  fork = shellIn(join(directory, 'apps/reference-operator'));
  await fork.run('npm', ['install', '--no-audit', '--no-fund', ...tarballs()]);
  await fork.run('npm', ['run', 'build']);
});

it('type-checks', async () => {
  await expect(fork.run('npm', ['run', 'typecheck'])).resolves.not.toContain('error');
});

// Before the next test, which overwrites config/.
it('does all its work under the manifests that the release generated', async () => {
  await expectTestsToPass('test/operator.test.ts');
});

it('passes its own tests with its manifests generated again', async () => {
  await fork.run('npm', ['run', 'manifests']);
  await expectTestsToPass();
});
