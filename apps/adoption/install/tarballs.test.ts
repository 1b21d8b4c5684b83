import { copyFile, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { nodeBinary } from './node.js';
import { expectNumberingToWork } from './numbering.js';
import { createProject, emptyFolder, OPERATOR_TOOLS, shellIn, tarballs, TYPESCRIPT } from './project.js';

const REQUIRE =
  "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);";

describe('on Node 20', () => {
  let project;
  beforeAll(async () => {
    project = await createProject([...tarballs(), 'esbuild', ...OPERATOR_TOOLS], await nodeBinary(20));
    await project.compile(['main.ts', 'numbering.ts']);
  });

  it('the tarballs run an operator', async () => {
    expect(await expectNumberingToWork(project, 'main.js')).toMatch(/^20\./);
  });

  it('the manager can be required from CommonJS', async () => {
    expect(await project.run('node', ['--print', "typeof require('@keelson/manager').createManager"])).toBe(
      'function\n',
    );
  });

  it.for([
    { file: 'operator.cjs', flags: [] },
    // pino and prom-client are CommonJS, and esbuild's ES modules have no `require` for them.
    { file: 'operator.mjs', flags: ['--format=esm', `--banner:js=${REQUIRE}`] },
  ])('an operator bundled into $file takes under 5 MB, and runs with no other file', async ({ file, flags }) => {
    await project.run('npx', [
      '--no',
      '--',
      'esbuild',
      'main.ts',
      '--bundle',
      '--platform=node',
      '--external:@kubernetes/client-node',
      `--outfile=${file}`,
      ...flags,
    ]);
    const alone = await emptyFolder();
    await copyFile(join(project.directory, file), join(alone, file));
    expect((await stat(join(alone, file))).size).toBeLessThan(5e6);
    await expectNumberingToWork(shellIn(alone), file);
  });
});

it('on Node 24, the tarballs run an operator with a KubeConfig from client-node 2', async () => {
  const dependencies = [...tarballs(), '@kubernetes/client-node@2', ...OPERATOR_TOOLS, '@types/node@24'];
  const project = await createProject(dependencies, await nodeBinary(24));
  expect(JSON.parse(await project.read('node_modules/@kubernetes/client-node/package.json')).version).toMatch(/^2\./);
  await project.compile(['own-kubeconfig.ts', 'numbering.ts']);
  expect(await expectNumberingToWork(project, 'own-kubeconfig.js')).toMatch(/^24\./);
});

it('lifecycle, hooks and status run a plain service with no Kubernetes package', async () => {
  const project = await createProject([...tarballs('lifecycle', 'hooks', 'status'), ...TYPESCRIPT]);
  const installed = Object.keys(JSON.parse(await project.read('package-lock.json')).packages);
  expect(installed.filter((path) => /kube|k8s/.test(path))).toEqual([]);
  expect(await readdir(join(project.directory, 'node_modules/@keelson'))).toEqual(['hooks', 'lifecycle', 'status']);

  await project.compile(['plain-service.ts']);
  await project.serve(['plain-service.js'], {}, async (service) => {
    await expect.poll(() => service.stdout).toContain('\n');
    const get = (path) => fetch(service.stdout.trim() + path);
    await expect.poll(async () => (await get('/readyz')).status).toBe(200);
    expect(await (await get('/statusz')).json()).toMatchObject({
      checkpoints: [{ name: 'warmUp' }],
      components: expect.arrayContaining([expect.objectContaining({ name: 'worker', state: 'running' })]),
    });
    expect(await (await get('/metrics')).text()).toContain('keelson_');
  });
});
