import { readdirSync } from 'node:fs';
import { defineConfig } from 'tsup';
import { packageOptions } from '../../tsup.config.js';

/** An entry point for each group of schemas, so that an operator loads only those that it imports. */
const groups = readdirSync('src/generated').map((file) => [file.replace(/\.ts$/, ''), `src/generated/${file}`]);

export default defineConfig((given) => ({
  ...packageOptions(given),
  entry: { index: 'src/index.ts', ...Object.fromEntries(groups) },
}));
