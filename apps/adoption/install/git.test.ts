import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, it } from 'vitest';
import { packages } from '../../../scripts/packages.js';
import { root } from '../../../scripts/run.js';
import { expectNumberingToWork } from './numbering.js';
import { createProject, emptyFolder, OPERATOR_TOOLS, shellIn } from './project.js';

/** A repository of the files as they are now, so that uncommitted work is tested too. */
async function commitWorkingTree() {
  const { directory, run } = shellIn(await emptyFolder());
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgSign=false'];
  await run('git', ['init']);
  await run('git', [`--work-tree=${root}`, 'add', '--all']);
  await run('git', [...author, 'commit', '--message=Snapshot']);
  return `git+${pathToFileURL(directory)}`;
}

it('a git URL installs every package under the name keelson, and runs an operator', async () => {
  const project = await createProject([await commitWorkingTree(), ...OPERATOR_TOOLS]);

  await project.write('all.ts', packages.map(({ name }) => `import 'keelson/${name}';\n`).join(''));
  await project.compile(['main.ts', 'numbering.ts'], (source) =>
    source.replaceAll('@keelson/manager', 'keelson').replaceAll('@keelson/', 'keelson/'),
  );
  await project.run('node', ['all.js']);
  await expectNumberingToWork(project, 'main.js');

  // The command comes with it, and so does a project that it writes.
  await project.run('npx', ['--no', 'keelson', 'init', 'inner']);
  const inner = shellIn(join(project.directory, 'inner'));
  await inner.run('npm', ['install', '--no-audit', '--no-fund']);
  await inner.run('npm', ['test', '--', '--testNamePattern=ConfigMap']);
  await project.run('node', ['--eval', "import('keelson/schemas/pods')"]);

  // One copy of each class, or `instanceof` would fail across packages.
  const same = "require('keelson').ApiError === require('keelson/client').ApiError";
  expect(await project.run('node', ['--print', same])).toBe('true\n');
});
