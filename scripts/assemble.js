// npm cannot install a workspace from a git URL, so the root package, `keelson`, carries a copy of each built package:
// `keelson` is the manager, and `keelson/cache` is `@keelson/cache`.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { packages } from './packages.js';
import { root } from './run.js';

const SIBLING_IMPORT = /(?<=(?:from |import |import\()['"])@keelson\/([a-z-]+)(?:\/(internal))?(?=['"])/g;

rmSync(join(root, 'dist'), { recursive: true, force: true });
for (const { name, directory } of packages) {
  mkdirSync(join(root, 'dist', name), { recursive: true });
  for (const file of readdirSync(join(directory, 'dist'))) {
    const text = readFileSync(join(directory, 'dist', file), 'utf8');
    const linked = text.replace(SIBLING_IMPORT, (_, sibling, entry = 'index') => `../${sibling}/${entry}.js`);
    writeFileSync(join(root, 'dist', name, file), linked);
  }
}
