import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const packages = fileURLToPath(new URL('packages', import.meta.url));

/** These take a minute or more. Vitest goes by a file's size until it has timed it, and would leave them to run alone at the end. */
const SLOW = /test\/(chaos\/|smoke|.*-against-|.*-at-random)/;

class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const isSlow = ({ moduleId }: TestSpecification) => Number(SLOW.test(moduleId));
    return (await super.sort(files)).sort((a, b) => isSlow(b) - isSlow(a));
  }
}

export default defineConfig({
  // Tests import siblings from source. Only child processes need a build.
  resolve: {
    alias: [
      { find: /^@keelson\/([a-z-]+)\/internal$/, replacement: `${packages}/$1/src/internal.ts` },
      { find: /^@keelson\/schemas\/([a-z]+)$/, replacement: `${packages}/schemas/src/generated/$1.ts` },
      { find: /^@keelson\/([a-z-]+)$/, replacement: `${packages}/$1/src/index.ts` },
    ],
  },
  test: {
    include: ['{packages,apps}/*/{src,test}/**/*.test.ts'],
    // Most tests wait on a control plane, so more files than cores can run at once.
    maxWorkers: 4,
    sequence: { sequencer: SlowFirst },
    // Each server then takes about a third less CPU, as it has no idle threads to wake.
    env: { GOMAXPROCS: '1' },
    // Generous on purpose: these catch hangs, and no test measures speed.
    testTimeout: 90_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 30_000, interval: 50 } },
  },
});
