import { readdir, readFile, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { expect, it } from 'vitest';
import { codeBlocks } from '../../../scripts/code-blocks.js';
import { root } from '../../../scripts/run.js';
import { emptyFolder, shellIn } from './project.js';

it('a copy of the reference operator with another API group builds and passes by its README', async () => {
  const readme = await readFile(join(root, 'apps/reference-operator/README.md'), 'utf8');
  const section = readme.split(/^## /m).find((text) => text.startsWith('Fork it'));
  const [copy, buildAndTest] = codeBlocks(section, 'sh').map(({ code }) => code);
  const fork = join(await emptyFolder(), 'my-operator');

  expect(copy).toContain('../my-operator');
  await shellIn(root).run('bash', ['-ec', copy.replaceAll('../my-operator', '"$FORK"')], { FORK: fork });

  const api = join(fork, 'src/api.ts');
  await writeFile(api, (await readFile(api, 'utf8')).replace(/(?<=const GROUP = ')[^']+/, 'network.example.org'));
  const output = await shellIn(fork).run('bash', ['-ec', buildAndTest]);
  expect(stripVTControlCharacters(output)).toMatch(/Tests +\d+ passed/);

  const image = await readdir(join(fork, 'image'));
  const sizes = await Promise.all(image.map(async (file) => (await stat(join(fork, 'image', file))).size));
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(5e6);

  const config = await readdir(join(fork, 'config'), { recursive: true });
  expect(config).toContain('crd/ipclaims.network.example.org.yaml');
  for (const file of config.filter((path) => path.endsWith('.yaml'))) {
    expect(await readFile(join(fork, 'config', file), 'utf8'), file).not.toContain('ipam.example.com');
  }
});
