import { defineConfig } from 'tsup';

/** Shared by every package; paths are relative to the package being built. */
export default defineConfig({
  entry: ['src/{index,internal}.ts'],
  format: 'esm',
  target: 'node20',
  clean: true,
  removeNodeProtocol: false,
  dts: { compilerOptions: { ignoreDeprecations: '6.0' } },
});
