import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import ts from 'typescript';
import { describe, expect, it } from 'vitest';
import { packages } from '../../../scripts/packages.js';
import { root } from '../../../scripts/run.js';
import { emptyFolder, shellIn, tarballs } from './project.js';

const read = (...path) => readFile(join(...path), 'utf8');

async function unpack(name) {
  const { directory, run } = shellIn(await emptyFolder());
  await run('tar', ['--extract', '--strip-components=1', '--file', ...tarballs(name)]);
  return directory;
}

function importedPackages(code) {
  return ts
    .preProcessFile(code, true, true)
    .importedFiles.filter(({ fileName }) => !/^(\.|node:)/.test(fileName))
    .map(({ fileName }) => fileName.match(/^(@[^/]+\/)?[^/]+/)[0]);
}

describe.for(packages)('the tarball of $name', ({ name, manifest }) => {
  it('holds the build, the README and the licence, and nothing else', async () => {
    const directory = await unpack(name);
    expect((await readdir(directory)).sort()).toEqual(['LICENSE', 'README.md', 'dist', 'package.json']);
    expect(await read(directory, 'LICENSE')).toBe(await read(root, 'LICENSE'));
  });

  it('depends on exactly what it imports', async () => {
    const dist = join(await unpack(name), 'dist');
    const files = await Promise.all((await readdir(dist)).map((file) => read(dist, file)));
    expect(new Set(files.flatMap(importedPackages))).toEqual(
      new Set(Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies })),
    );
    // tsup copies in whatever is imported but not declared, under a comment with its path.
    expect(files.flatMap((code) => code.match(/^\/\/ (\.\.|node_modules)\/.*/gm) ?? [])).toEqual([]);
  });
});

it('the root package, which a git URL installs, repeats the version and the dependencies of the packages', async () => {
  const { version, dependencies } = JSON.parse(await read(root, 'package.json'));
  const needed = packages
    .flatMap(({ manifest }) => Object.entries(manifest.dependencies ?? {}))
    .filter(([name]) => !name.startsWith('@keelson/'));
  const specs = (entries) => new Set(entries.map((entry) => entry.join('@')));
  expect(specs(Object.entries(dependencies))).toEqual(specs(needed));
  expect(new Set(packages.map(({ manifest }) => manifest.version))).toEqual(new Set([version]));
});
