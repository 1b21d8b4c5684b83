// Installs what is missing, then runs turbo with the given arguments, if any. It needs nothing but Node, and leaves stdout to
// the program that follows it.
import { existsSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { root, run } from './run.js';

const turbo = join(root, 'node_modules/turbo/bin/turbo');
// npm writes this file last, so an interrupted install has none.
const receipt = join(root, 'node_modules/.package-lock.json');
const installed = existsSync(receipt) && existsSync(turbo);

if (!installed || statSync(receipt).mtimeMs < statSync(join(root, 'package-lock.json')).mtimeMs) {
  console.error('Installing dependencies...');
  // `npm ci` empties node_modules first, which would break whatever is running from it.
  const command = installed ? ['install', '--no-save'] : ['ci'];
  run('npm', [...command, '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund']);
  utimesSync(receipt, new Date(), new Date());
}

if (process.argv.length > 2) {
  console.error('Building...');
  run(process.execPath, [turbo, 'run', '--output-logs=errors-only', ...process.argv.slice(2)], {
    TURBO_TELEMETRY_DISABLED: '1',
  });
}
