// The packages import each other's `./internal` entry points, which can change in any release. So they share one version,
// and each depends on exactly that version of the others.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pendingChangesets } from './changelog.js';
import { packages } from './packages.js';
import { root } from './run.js';

const readJson = (path) => JSON.parse(readFileSync(join(root, path), 'utf8'));
const { version } = readJson('package.json');
const published = packages.map(({ manifest }) => manifest.name);
const apps = readdirSync(join(root, 'apps'), { withFileTypes: true }).filter((entry) => entry.isDirectory());
const folders = [...packages.map(({ name }) => `packages/${name}`), ...apps.map(({ name }) => `apps/${name}`)];
const locked = readJson('package-lock.json').packages;
const problems = [];

function checkManifest(place, manifest) {
  if (published.includes(manifest.name) && manifest.version !== version) {
    problems.push(`${place} has the version ${manifest.version}, and the root has ${version}.`);
  }
  for (const field of ['dependencies', 'devDependencies', 'peerDependencies', 'optionalDependencies']) {
    for (const [name, range] of Object.entries(manifest[field] ?? {})) {
      if (published.includes(name) && range !== version) {
        problems.push(`${place} asks for ${name} "${range}": pin it to "${version}".`);
      }
    }
  }
}

for (const folder of folders) {
  checkManifest(`${folder}/package.json`, readJson(`${folder}/package.json`));
  if (locked[folder]) checkManifest(`package-lock.json, for ${folder},`, locked[folder]);
  else problems.push(`package-lock.json lacks ${folder}: run \`npm install\`.`);
}

if (!readFileSync(join(root, 'packages/status/src/version.ts'), 'utf8').includes(`'${version}'`)) {
  problems.push(`packages/status/src/version.ts does not say ${version}.`);
}

const [bumpedTogether] = readJson('.changeset/config.json').fixed;
for (const name of published.filter((name) => !bumpedTogether.includes(name))) {
  problems.push(`.changeset/config.json lacks ${name} under "fixed", so it would get a version of its own.`);
}
for (const { id, releases } of await pendingChangesets()) {
  for (const { name } of releases.filter(({ name }) => !published.includes(name))) {
    problems.push(`.changeset/${id}.md names ${name}, which is not a published package.`);
  }
}

for (const problem of problems) console.error(problem);
if (problems.length > 0) process.exitCode = 1;
else console.log(`${published.length} packages at ${version}, each pinned to the others`);
