import { defineConfig } from 'vitest/config';
import base from './vitest.config.js';

/** Tests that need Chromium, promtool or Helm, and so stand outside `npm test`. */
export default defineConfig({ ...base, test: { ...base.test, include: ['{packages,apps}/*/external/*.test.ts'] } });
