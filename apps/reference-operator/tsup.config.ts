import { defineConfig, type Options } from 'tsup';

const common: Options = {
  entry: ['src/main.ts'],
  format: 'esm',
  target: 'node20',
  clean: true,
  removeNodeProtocol: false,
};

export default defineConfig([
  common,
  {
    // Everything that the image holds, with no node_modules. What a pod never uses stays in chunks that it never loads.
    ...common,
    outDir: 'image',
    outExtension: () => ({ js: '.mjs' }),
    // client-node would add 14 MB, and only `client.kubeConfig()` and an `oidc` kubeconfig load it.
    noExternal: [/^(?!@kubernetes\/client-node$)/],
    external: ['@kubernetes/client-node'],
    // Some dependencies are CommonJS, and call require().
    banner: {
      js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
    },
  },
]);
