import { defineConfig } from 'tsup';

/** Each `main.ts` is a program, and keeps its place under `dist`. */
export default defineConfig({
  entry: ['src/**/main.ts'],
  format: 'esm',
  target: 'node20',
  clean: true,
  splitting: false,
  noExternal: ['ipam-operator', 'ticket-operator'],
  removeNodeProtocol: false,
});
