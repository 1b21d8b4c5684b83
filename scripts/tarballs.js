// Packs every built package into the given folder, by default tarballs/.
import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { packages } from './packages.js';
import { root, run } from './run.js';

const [given] = process.argv.slice(2);
// npm runs scripts at the root, and keeps the folder in which the user stood in INIT_CWD.
const destination = given ? resolve(process.env.INIT_CWD ?? '.', given) : join(root, 'tarballs');
const earlierTarball = new RegExp(`^keelson-(${packages.map(({ name }) => name).join('|')})-\\d.*\\.tgz$`);

mkdirSync(destination, { recursive: true });
// So that `npm install <folder>/*.tgz` never names two versions of one package.
for (const file of readdirSync(destination)) if (earlierTarball.test(file)) rmSync(join(destination, file));
run('npm', ['pack', '--workspace=packages', `--pack-destination=${destination}`]);
console.log(`Packed ${packages.length} packages into ${destination}`);
