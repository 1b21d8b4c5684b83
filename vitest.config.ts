import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';
import { common, fromSource } from './vitest.base.js';

/**
 * These begin first, so that no core idles at the end. The chaos run is then also over before the one with shards, with
 * which it would fight for the cores.
 */
const LONGEST = /test\/(chaos\/run|manager|controller|requests\/requests|watch-cache|[a-z]+-against-[a-z]+)\.test\.ts$/;

class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const isLong = ({ moduleId }: TestSpecification) => Number(LONGEST.test(moduleId));
    return (await super.sort(files)).sort((a, b) => isLong(b) - isLong(a));
  }
}

const globalSetup = 'vitest.setup.ts';

export default defineConfig({
  test: {
    ...common,
    sequence: { sequencer: LongestFirst },
    projects: [
      {
        // These get the built packages, as users do.
        test: {
          ...common,
          name: 'apps',
          globalSetup,
          include: ['apps/*/test/**/*.test.ts'],
          server: { deps: { external: [/\/packages\/[^/]+\/dist\//] } },
        },
      },
      {
        resolve: fromSource,
        test: { ...common, name: 'packages', globalSetup, include: ['packages/*/test/**/*.test.ts'] },
      },
      {
        // These share processes, as a start would take longer than most of them do.
        resolve: fromSource,
        test: { ...common, name: 'unit', include: ['{packages,apps}/*/src/**/*.test.ts'], isolate: false },
      },
    ],
  },
});
