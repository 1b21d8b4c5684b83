import { defineConfig } from 'vitest/config';

const project = (name: string, include: string, globalSetup: string) => ({
  extends: true as const,
  test: { name, include: [include], globalSetup },
});

/** These tests need the npm registry and take minutes, so they stand outside `npm test`: `npm run test:<project>`. */
export default defineConfig({
  cacheDir: '../../node_modules/.vite',
  test: {
    projects: [
      project('install', 'install/*.test.ts', 'install/pack.ts'),
      project('released', 'released/*.test.ts', 'install/pack.ts'),
      project('upgrade', 'upgrade/*.test.ts', 'upgrade/build-release.ts'),
    ],
    reporters: 'verbose',
    maxWorkers: 2,
    // Generous on purpose: an install from git builds every package.
    testTimeout: 900_000,
    hookTimeout: 600_000,
    expect: { poll: { timeout: 60_000, interval: 100 } },
  },
});
