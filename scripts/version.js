// Applies the pending changesets. Changesets sees only workspaces, so the root's version, the changelog and the lock are
// written here.
import { readFileSync, writeFileSync } from 'node:fs';
import { addToChangelog, pendingChangesets } from './changelog.js';
import { root, run } from './run.js';

// An empty changeset names no package, and has nothing to tell users.
const changesets = (await pendingChangesets()).filter(({ releases }) => releases.length > 0);
if (changesets.length === 0) {
  console.error('There is nothing to release: record a change with `npx changeset`.');
  process.exit(1);
}

// Changesets keeps the form of each range, so what is pinned before stays pinned.
run(process.execPath, ['scripts/check-versions.js']);
run('npx', ['--no', 'changeset', 'version']);
const { version } = (await import('./packages.js')).packages[0].manifest;
await addToChangelog(version, changesets);
const constant = `${root}/packages/status/src/version.ts`;
writeFileSync(constant, readFileSync(constant, 'utf8').replace(/'.*'/, `'${version}'`));
run('npm', ['pkg', 'set', `version=${version}`]);
run('npm', ['install', '--package-lock-only', '--ignore-scripts', '--no-audit', '--no-fund']);
run(process.execPath, ['scripts/check-versions.js']);
console.log(`Every package is at ${version}`);
