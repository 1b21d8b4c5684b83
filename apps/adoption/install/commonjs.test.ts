import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { startControlPlane } from '@keelson/testing';
import { beforeAll, expect, it } from 'vitest';
import { codeBlocks } from '../../../scripts/code-blocks.js';
import { root } from '../../../scripts/run.js';
import { expectNumberingToWork } from './numbering.js';
import { createProject, OPERATOR_TOOLS, tarballs } from './project.js';

const JEST_TEST = `
import { ConfigMap, createManager, NotFoundError } from '@keelson/manager';

test('reconciles', async () => {
  const manager = createManager({ name: 'jest', leaderElection: true, namespaces: ['default'] });
  const reconciled = new Promise((resolve) =>
    manager.controller(ConfigMap, {
      labelSelector: 'jest',
      owns: [ConfigMap],
      reconcile: async ({ data }, { apply }) => resolve(await apply(ConfigMap, { metadata: { name: 'copy' }, data })),
    }),
  );
  await manager.start();
  await manager.client.create(ConfigMap, { metadata: { namespace: 'default', name: 'a', labels: { jest: '' } }, data: { b: 'c' } });
  expect(await reconciled).toMatchObject({ data: { b: 'c' } });
  await expect(manager.client.get(ConfigMap, { namespace: 'default', name: 'absent' })).rejects.toThrow(NotFoundError);
  expect(await manager.metrics.render()).toContain('controller_runtime_reconcile_total');
  expect(manager.status.snapshot().components.filter(({ state }) => state !== 'running')).toEqual([]);
  await manager.stop();
}, 60_000);
`;

let project;
beforeAll(async () => {
  project = await createProject([...tarballs(), ...OPERATOR_TOOLS, 'typescript@5.8', 'jest@30', 'ts-jest@29']);
  await project.write('package.json', JSON.stringify({ name: 'adopter', private: true }));
});

it.for(['commonjs', 'nodenext'])(
  'a CommonJS project compiles under "module": "%s", and runs an operator',
  async (module) => {
    const compilerOptions = { module, target: 'ES2022', types: ['node'], strict: true, esModuleInterop: true };
    await project.write('tsconfig.json', JSON.stringify({ compilerOptions, include: ['*.ts'] }));
    await project.compile(['main.ts', 'numbering.ts']);
    expect(await project.read('numbering.js')).toContain('require("@keelson/manager")');
    await expectNumberingToWork(project, 'main.js');
  },
);

it('Jest runs a manager with the settings that the manual gives', async () => {
  await using plane = await startControlPlane();
  const [{ code }] = codeBlocks(await readFile(join(root, 'docs/single-packages.md'), 'utf8'), 'js');
  await project.write('jest.config.js', code);
  await project.write('test/manager.test.ts', JEST_TEST);
  const report = await project.run('npx', ['--no', '--', 'jest', '--json'], { KUBECONFIG: plane.kubeconfig });
  expect(JSON.parse(report)).toMatchObject({ numPassedTests: 1, numFailedTests: 0 });
});
