import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';
import { common, fromSource } from './vitest.base.js';

/** The chaos run takes longest. Begun first, it is also over before the one with shards, with which it would fight for the cores. */
class ChaosFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const isChaos = ({ moduleId }: TestSpecification) => Number(moduleId.endsWith('test/chaos/run.test.ts'));
    return (await super.sort(files)).sort((a, b) => isChaos(b) - isChaos(a));
  }
}

export default defineConfig({
  test: {
    ...common,
    sequence: { sequencer: ChaosFirst },
    projects: [
      {
        // These get the built packages, as users do.
        test: {
          ...common,
          name: 'apps',
          include: ['apps/*/test/**/*.test.ts'],
          server: { deps: { external: [/\/packages\/[^/]+\/dist\//] } },
        },
      },
      { resolve: fromSource, test: { ...common, name: 'packages', include: ['packages/*/test/**/*.test.ts'] } },
      {
        // These share processes, as a start would take longer than most of them do.
        resolve: fromSource,
        test: { ...common, name: 'unit', include: ['{packages,apps}/*/src/**/*.test.ts'], isolate: false },
      },
    ],
  },
});
