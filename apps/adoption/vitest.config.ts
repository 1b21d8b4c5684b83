import { defineConfig } from 'vitest/config';

/** These tests need the npm registry and take minutes, so they stand outside `npm test`: `npm run test:install`. */
export default defineConfig({
  cacheDir: '../../node_modules/.vite',
  test: {
    include: ['install/*.test.ts'],
    globalSetup: 'install/pack.ts',
    reporters: 'verbose',
    maxWorkers: 2,
    // Generous on purpose: an install from git builds every package.
    testTimeout: 900_000,
    hookTimeout: 600_000,
    expect: { poll: { timeout: 60_000, interval: 100 } },
  },
});
