// What a newcomer does, outside the checkout.
import { readFile, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { startControlPlane } from '@keelson/testing';
import { expect, it } from 'vitest';
import { codeBlocks } from '../../../scripts/code-blocks.js';
import { root } from '../../../scripts/run.js';
import { emptyFolder, shellIn } from './project.js';

it('creates a project that tests, runs, imports and installs, and follows the tutorial in it', async () => {
  const directory = join(await emptyFolder(), 'sites');
  const { run, serve } = shellIn(directory);
  const edit = async (path, change) =>
    writeFile(join(directory, path), change(await readFile(join(directory, path), 'utf8')));
  await shellIn(root).run('npm', ['run', 'create', '--', directory]);
  await run('npm', ['install', '--no-audit', '--no-fund']);
  await run('npm', ['test']);

  await serve(['node_modules/.bin/keelson', 'dev'], {}, async (dev) => {
    await expect.poll(() => dev.stdout).toContain('the operator is running');
    const [[, KUBECONFIG], [, kubectl]] = [/KUBECONFIG=(\S+)/, /kubectl=(\S+)/].map((pattern) =>
      pattern.exec(dev.stdout),
    );
    const message = () => run(kubectl, ['get', 'configmap/hello', '-o', 'jsonpath={.data.message}'], { KUBECONFIG });
    await run(kubectl, ['apply', '-f', 'sample.yaml'], { KUBECONFIG });
    await expect.poll(message).toBe('Hello, world');
    await edit('src/operator.ts', (code) => code.replace('Hello', 'Howdy'));
    await expect.poll(message).toBe('Howdy, world');
  });

  await run('npm', ['run', 'build']);
  expect((await stat(join(directory, 'dist/main.mjs'))).size).toBeLessThan(5e6);
  await expect(run('node', ['dist/main.mjs', '--log-level=debug'])).rejects.toThrow('no-cluster');

  const tutorial = await readFile(join(root, 'docs/tutorial.md'), 'utf8');
  await edit('src/operator.ts', () => codeBlocks(tutorial, 'ts')[0].code);
  await edit('test/operator.test.ts', () => codeBlocks(tutorial, 'js')[0].code);
  const imported = await run('npx', ['--no', 'keelson', 'import', join(root, 'apps/reference-operator/config/crd')]);
  await writeFile(
    join(directory, 'src/ipam.ts'),
    `${imported}\nexport const cidrOf = (pool: IPPool): string => pool.spec.cidr;\n`,
  );
  await run('npm', ['test']);

  await run('npm', ['run', 'manifests', '--', '--helm', 'chart', '--image', 'example.com/sites:1.0.0']);
  await using plane = await startControlPlane();
  await run('helm', ['install', 'sites', 'chart', '--namespace=web', '--create-namespace'], {
    KUBECONFIG: plane.kubeconfig,
  });
  expect(await plane.kubectl(['get', '-n', 'web', 'deployment/sites', 'crd/sites.example.com', '-o', 'name'])).toMatch(
    /sites\n.*sites\.example\.com/,
  );
});
