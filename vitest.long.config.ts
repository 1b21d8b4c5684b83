import { defineConfig } from 'vitest/config';
import { common, fromSource } from './vitest.base.js';

/** Whole explorations and seeded runs, which take minutes each and so stand outside `npm test`. */
export default defineConfig({
  resolve: fromSource,
  test: { ...common, include: ['{packages,apps}/*/long/*.test.ts'], maxWorkers: 2, testTimeout: 900_000 },
});
