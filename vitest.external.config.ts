import { defineConfig } from 'vitest/config';
import { common, fromSource } from './vitest.base.js';

/** Tests that need Chromium, promtool or Helm, and so stand outside `npm test`. */
export default defineConfig({
  resolve: fromSource,
  test: { ...common, include: ['{packages,apps}/*/external/*.test.ts'] },
});
