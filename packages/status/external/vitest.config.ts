import { defineConfig } from 'vitest/config';
import base from '../../../vitest.config.js';

/** Tests that need Chromium or promtool, and so stand outside `npm test`. */
export default defineConfig({
  ...base,
  root: import.meta.dirname,
  cacheDir: '../../../node_modules/.vite',
  test: { ...base.test, include: ['*.test.ts'] },
});
