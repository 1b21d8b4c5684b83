import { defineConfig } from 'vitest/config';
import base from './vitest.config.js';

/** Whole explorations and seeded runs, which take minutes each and so stand outside `npm test`. */
export default defineConfig({
  ...base,
  test: { ...base.test, include: ['{packages,apps}/*/long/*.test.ts'], maxWorkers: 2, testTimeout: 900_000 },
});
