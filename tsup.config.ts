import { defineConfig, type Options } from 'tsup';

/** Shared by every package; paths are relative to the package being built. */
export const packageOptions = ({ env }: Options): Options => ({
  entry: ['src/{index,internal}.ts'],
  format: 'esm',
  target: 'node20',
  removeNodeProtocol: false,
  // Declarations take most of the time and nothing that runs needs them, so they are a task of their own.
  // The two tasks share dist/, and each cleans only its own files.
  dts: env?.emit === 'types' && { only: true, compilerOptions: { ignoreDeprecations: '6.0' } },
  clean: ['!**/*.d.ts'],
});

export default defineConfig(packageOptions);
