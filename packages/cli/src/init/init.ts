import { existsSync } from 'node:fs';
import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { create as createTarball } from 'tar';
import { isOnePackage, manifestIn, packageDirectory } from '../installation.js';
import { projectFiles } from './template.js';

const NAME = /^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$/;

export async function init(folder: string, flags: { readonly name?: string }): Promise<void> {
  const {
    name = basename(resolve(folder))
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, '-')
      .replace(/^-|-$/g, ''),
  } = flags;
  if (!NAME.test(name)) {
    throw new Error(
      `${JSON.stringify(name)} cannot name an operator: give --name, of up to 52 lower-case letters, digits and hyphens, from a letter`,
    );
  }
  await mkdir(folder, { recursive: true });
  const [present] = (await readdir(folder)).filter((entry) => entry !== '.git');
  if (present) throw new Error(`${folder} is not empty: it holds ${present}`);

  for (const [path, text] of projectFiles(name, await vendor(folder))) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), text);
  }
  console.log(`Wrote the operator "${name}" to ${folder}. There, run:\n\n  npm install\n  npm test\n  npm run dev`);
}

/** Nothing is on npm, so the project gets tarballs of the packages that this command came with. Resolves with them as dependencies. */
async function vendor(folder: string): Promise<Record<string, string>> {
  const parent = dirname(packageDirectory);
  const directories = isOnePackage ? [packageDirectory] : (await readdir(parent)).map((name) => join(parent, name));
  const dependencies: Record<string, string> = {};
  await mkdir(join(folder, 'vendor'));
  for (const cwd of directories.filter((directory) => existsSync(join(directory, 'package.json')))) {
    const { name, version } = manifestIn(cwd);
    const tarball = `vendor/${name.replace('@', '').replace('/', '-')}-${version}.tgz`;
    const options = { cwd, file: join(folder, tarball), gzip: true, prefix: 'package', portable: true };
    await createTarball(options, ['package.json', 'README.md', 'LICENSE', 'dist']);
    dependencies[name] = `file:${tarball}`;
  }
  return dependencies;
}
