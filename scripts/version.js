// Applies the pending changesets. Changesets sees only workspaces, so the root's version and the lock are set here.
import { run } from './run.js';

run('npx', ['--no', 'changeset', 'version']);
const { version } = (await import('./packages.js')).packages[0].manifest;
run('npm', ['pkg', 'set', `version=${version}`]);
run('npm', ['install', '--package-lock-only', '--ignore-scripts', '--no-audit', '--no-fund']);
console.log(`Every package is at ${version}`);
