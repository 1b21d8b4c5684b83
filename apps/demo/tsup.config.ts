import { defineConfig } from 'tsup';

export default defineConfig({
  entry: ['src/tour.ts', 'src/dev.ts'],
  format: 'esm',
  target: 'node20',
  clean: true,
  removeNodeProtocol: false,
});
