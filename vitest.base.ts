import { fileURLToPath } from 'node:url';
import type { ViteUserConfig } from 'vitest/config';

const packages = fileURLToPath(new URL('packages', import.meta.url));

/** With this, tests import the packages from source, and only child processes need a build. */
export const fromSource = {
  alias: [
    { find: /^@keelson\/([a-z-]+)\/internal$/, replacement: `${packages}/$1/src/internal.ts` },
    { find: /^@keelson\/schemas\/([a-z]+)$/, replacement: `${packages}/schemas/src/generated/$1.ts` },
    { find: /^@keelson\/([a-z-]+)$/, replacement: `${packages}/$1/src/index.ts` },
  ],
};

export const common = {
  // Most tests wait on a control plane, so more files than cores can run at once. With four, two cores only thrash.
  maxWorkers: 3,
  // Each server then takes about a third less CPU, as it has no idle threads to wake.
  env: { GOMAXPROCS: '1' },
  // Generous on purpose: these catch hangs, and no test measures speed.
  testTimeout: 180_000,
  hookTimeout: 180_000,
  expect: { poll: { timeout: 30_000, interval: 50 } },
} satisfies ViteUserConfig['test'];
