import { fileURLToPath } from 'node:url';
import { defineConfig, mergeConfig } from 'vitest/config';

const packages = fileURLToPath(new URL('packages', import.meta.url));

/** What every suite has. */
export const common = defineConfig({
  // Tests import siblings from source. Only child processes need a build.
  resolve: {
    alias: [
      { find: /^@keelson\/([a-z-]+)\/internal$/, replacement: `${packages}/$1/src/internal.ts` },
      { find: /^@keelson\/schemas\/([a-z]+)$/, replacement: `${packages}/schemas/src/generated/$1.ts` },
      { find: /^@keelson\/([a-z-]+)$/, replacement: `${packages}/$1/src/index.ts` },
    ],
  },
  test: {
    // Most tests wait on a control plane, so more files than cores can run at once.
    maxWorkers: 3,
    // Each server then takes about a third less CPU, as it has no idle threads to wake.
    env: { GOMAXPROCS: '1' },
    // Generous on purpose: these catch hangs, and no test measures speed.
    testTimeout: 90_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 30_000, interval: 50 } },
  },
});

/** These mock modules, change or count what a process has, or use the harness, which keeps a control plane in each. */
const ALONE = [
  'packages/{client,harness,status,testing}/{src,test}/**/*.test.ts',
  'packages/lifecycle/src/service.test.ts',
  'packages/leader-election/src/shards/member.test.ts',
  'apps/{bench,*-operator,secret-replicator}/test/**/*.test.ts',
  'apps/scenarios/test/{changes-at-random,leadership-defaults,troubleshooting,tutorial}.test.ts',
];

export default mergeConfig(common, {
  test: {
    projects: [
      mergeConfig(common, { test: { name: 'alone', include: ALONE } }),
      // The rest share processes, since loading and compiling the packages costs more than many a file does.
      mergeConfig(common, {
        test: {
          name: 'together',
          include: ['{packages,apps}/*/{src,test}/**/*.test.ts'],
          exclude: ALONE,
          isolate: false,
        },
      }),
    ],
  },
});
